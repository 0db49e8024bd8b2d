import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis

from flipbench.api.routes import ROUTES
from tests.api.serving import serving

# Schedules answer 501 here, by design. Their routes are given generated input in tests/aws/test_schedules.py.
_CONFIGURATION = """
[checks.not_a_server_error]
expected-statuses = ["2xx", "3xx", "4xx", 501]
"""
_CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as served:
        yield served


@pytest.mark.slow
def test_the_document_is_valid_and_real_answers_match_it(served):
    schema = schemathesis.openapi.from_url(f"{served.url}/openapi.json")
    schema.validate()
    assert schema.raw_schema["paths"]["/plans"]["post"]["requestBody"]
    study_id = served.client.wait(served.client.submit(served.study()).id).id
    for route in (route for route in ROUTES if not route.path.startswith("/schedules")):
        operation = schema[route.path][route.method]
        subject = {name: value for name, value in (("id", study_id), ("name", "test")) if f"{{{name}}}" in route.path}
        if route.path.endswith("/resume"):
            # One round is always undecided.
            subject["id"] = served.client.wait(served.client.submit(served.study() | {"stop": {"rounds": 1}}).id).id
        body = {"body": served.study(), "media_type": "application/json"} if route.body else {}
        response = operation.Case(path_parameters=subject, **body).call(base_url=served.url)
        assert response.status_code == route.status, route.path
        operation.validate_response(response)


@pytest.mark.slow
def test_generated_requests_meet_no_server_error(served, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(_CONFIGURATION)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json"]
    command += ["--checks", _CHECKS, "--phases", "fuzzing", "--max-examples", "8", "--generation-deterministic"]
    done = subprocess.run([*command, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert f"Tested: {len(ROUTES)}" in done.stdout
