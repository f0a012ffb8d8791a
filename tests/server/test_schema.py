"""Requests generated from the OpenAPI schema, against a real server."""

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.specs.openapi.checks import positive_data_acceptance

from snapspot.index import Index
from tests.server.conftest import BEARER, serving


@pytest.fixture(scope="module")
def api(original, tmp_path_factory):
    with Index(original / "index") as index:
        index.backup(copy := tmp_path_factory.mktemp("schema") / "index")
    with Index(copy) as index, serving(index) as server:
        schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json", headers=BEARER)
        yield schema


schema = schemathesis.pytest.from_fixture("api")


@schema.parametrize()
@settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
def test_responses_keep_to_the_schema(case):
    # A schema cannot say that bytes must be a picture, so data that fits it may still be refused.
    case.call_and_validate(headers=BEARER, excluded_checks=[positive_data_acceptance])
