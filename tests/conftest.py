"""Settings for the whole suite."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_under_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_under_ci((yield))


def _fail_if_skipped_under_ci(report):
    """CI installs the browser and every extra, so a skip there means that something went untested by accident."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped under CI. {report.longrepr[2]}"
    return report
