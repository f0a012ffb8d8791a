"""Requests that Schemathesis generates from the OpenAPI schema, against a real server."""

import os
import subprocess
import sys

from tests.server.conftest import TOKEN


def test_responses_keep_to_the_schema(server, tmp_path):
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    options = [
        f"{server.url}/openapi.json",
        f"--header=Authorization: Bearer {TOKEN}",
        "--checks=all",
        # A schema cannot say that bytes must be a picture, so data that fits it may still be refused.
        "--exclude-checks=positive_data_acceptance",
        "--phases=coverage,fuzzing",
        "--max-examples=5",
        "--generation-deterministic",
        "--suppress-health-check=all",
    ]
    environment = os.environ | {"NO_PROXY": "127.0.0.1", "PYTHONUTF8": "1"}
    run = subprocess.run([*command, *options], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert run.returncode == 0, run.stdout + run.stderr
    assert 'snapspot_responses_total{code="422"}' in server.owner.get("/metrics").text
