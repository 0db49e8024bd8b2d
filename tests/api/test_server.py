import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flipbench import read_result
from flipbench.workflow.engines.local.engine import Engine
from tests.api.serving import serving, until

UNKNOWN = "20200101-000000-00000000"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as served:
        yield served


@pytest.fixture(scope="module")
def finished(served):
    study = served.study(name="a/b, <ü> 100%", labels={"team": "x=y"})
    return served.client.wait(served.client.submit(study).id)


def refusal(response, status):
    assert (response.status, response.headers["Content-Type"]) == (status, "application/problem+json"), response.data
    assert response.json()["status"] == status
    return response.json()


def test_a_yaml_study_is_planned_and_its_path_is_relative_to_the_root(served):
    body = "name: y\ntarget: {kind: directory, path: .}\nworkloads: [{rw: read, bs: [4k, 8k], size: 1m}]\n"
    outlook = served.request("POST", "/plans", body, Content_Type="application/yaml").json()
    assert len(outlook["workloads"]) == 2
    assert outlook["arms"][0]["target"] == str(served.root)


def test_a_bad_study_gets_the_command_lines_own_message_with_its_field_and_line(served, flipbench, tmp_path):
    body = f"name: y\ntarget: {{kind: directory, path: {served.root}}}\nworkloads:\n  - {{rw: read, bs: 4q}}\n"
    (tmp_path / "bad.yaml").write_text(body)
    problem = refusal(served.request("POST", "/studies", body), 400)
    assert [(error["field"], error["line"]) for error in problem["errors"]] == [("workloads[0].bs", 4)]
    assert flipbench("plan", "bad.yaml").stderr == f"Error: bad.yaml: {problem['detail']}\n"


@pytest.mark.parametrize("body", [b"", b"[", b"\xff\xfe\x00", b"null", b"[1]", b"x" * 600_000], ids=lambda b: b[:4])
def test_a_body_that_is_no_study_is_a_client_error(served, body):
    assert refusal(served.request("POST", "/studies", body), 400)["errors"]


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"hooks": {"x": {"get": "true", "set": "true"}}}, "hooks"),
        ({"workloads": [{"job_file": "job.fio"}]}, "workloads[0].job_file"),
        ({"target": {"kind": "ebs"}}, "target.kind"),
        ({"arms": [{"name": "a", "target": {"kind": "nfs"}}]}, "arms[0].target.kind"),
        ({"clients": {}}, "clients"),
        ({"clients": "local", "target": {"kind": "nfs", "server": "127.0.0.1", "export": "/"}}, "target.kind"),
        ({"target": {"kind": "directory", "path": ".."}}, "target.path"),
        ({"target": {"kind": "directory", "path": "../root-sibling"}}, "target.path"),
        ({"target": {"kind": "directory", "path": "way-out"}}, "target.path"),
        ({"arms": [{"name": "a", "target": {"path": [".", "way-out"]}}]}, "arms[0].target.path"),
    ],
)
def test_only_folders_under_the_root_are_taken(served, keys, field):
    (served.root.parent / "root-sibling").mkdir(exist_ok=True)
    if not (served.root / "way-out").exists():
        (served.root / "way-out").symlink_to(served.root.parent / "root-sibling")
    for path in ("/plans", "/studies"):
        assert refusal(served.request("POST", path, served.study(**keys)), 400)["errors"][0]["field"] == field


@pytest.mark.parametrize(
    "header", [{"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}], ids=str
)
def test_requests_from_other_sites_are_refused(served, header):
    for method, path in (("GET", "/"), ("GET", "/studies"), ("POST", "/studies")):
        problem = refusal(served.request(method, path, served.study(name="foreign"), **header), 403)
        assert problem["errors"][0]["field"] in header
    assert served.request("GET", "/studies?name=foreign", Origin=served.url).json()["studies"] == []


@pytest.mark.parametrize("path", ["/studies", "/ui/new"])
def test_a_body_that_is_too_large_or_has_no_length_is_refused_unread(served, path):
    for length in (str(11 * 2**20), "-1", "many"):
        assert "too large" in refusal(served.request("POST", path, Content_Length=length), 400)["detail"]
    refusal(served.request("POST", path, iter([b"name: x"])), 411)


def test_a_browser_neither_keeps_an_answer_nor_lets_another_site_read_it(served, finished):
    for path in ("/studies", "/nothing", f"/files/{finished.id}/result.json", "/"):
        headers = served.request("GET", path).headers
        names = ("Cache-Control", "X-Content-Type-Options", "Cross-Origin-Resource-Policy")
        assert [headers[name] for name in names] == ["no-store", "nosniff", "same-origin"]


@pytest.mark.parametrize(
    ("query", "field"),
    [("nme=x", "nme"), ("limit=0", "limit"), ("status=x", "status"), ("label=x", "label"), ("after=1", "after")],
)
def test_a_bad_query_names_its_parameter(served, query, field):
    assert refusal(served.request("GET", f"/studies?{query}"), 400)["errors"][0]["field"] == field


def test_what_is_not_there_is_404_and_a_wrong_method_is_405(served):
    for path in ("/nothing", "/studies/x", f"/studies/{UNKNOWN}/result", "/history/none", f"/files/{UNKNOWN}/x"):
        refusal(served.request("GET", path), 404)
    response = served.request("DELETE", "/studies")
    refusal(response, 405)
    assert response.headers["Allow"] == "POST, GET"


def test_schedules_point_to_cron(served):
    for method, path in (("GET", "/schedules"), ("PUT", "/schedules/x"), ("DELETE", "/schedules/x")):
        assert "cron" in refusal(served.request(method, path), 501)["detail"]


def test_a_finished_study_has_its_result_trials_report_and_bundle(served, finished, tmp_path):
    client = served.client
    assert (finished.status, finished.comparisons[0].rounds) == ("completed", 2)
    assert client.status(finished.id).comparisons == finished.comparisons
    counted = [trial for trial in client.trials(finished.id) if trial.counted]
    assert sorted((trial.round, trial.arm) for trial in counted) == [(1, "a"), (1, "b"), (2, "a"), (2, "b")]
    assert all(trial.values["iops"] > 0 for trial in counted)
    copy, original = client.fetch(finished.id, tmp_path / "copy"), served.home / "bundles" / finished.id
    assert client.report(finished.id) == (copy / "report.html").read_text()
    assert read_result(copy).comparisons == finished.comparisons
    files = [{p.relative_to(top): p.read_bytes() for p in top.rglob("*") if p.is_file()} for top in (copy, original)]
    assert files[0] == files[1]


def test_names_and_labels_with_url_syntax_in_them_stay_text(served, finished):
    found = served.client.studies(name=finished.name, label="team=x=y", status="completed")
    assert [study.id for study in found] == [finished.id]
    assert not list(served.client.studies(name=finished.name, status="failed"))
    assert [line.points[0].study for line in served.client.history(finished.name).lines] == [finished.id] * 3
    page = served.request("GET", "/").data.decode()
    assert "&lt;ü&gt;" in page
    assert f"/files/{finished.id}/report.html" in page


def test_a_link_reaches_only_its_own_bundle(served, finished):
    assert (served.home / "state.sqlite").exists()
    refusal(served.request("GET", f"/files/{finished.id}/..%2F..%2Fstate.sqlite"), 404)


def test_requests_at_once_each_get_their_own_answer(served):
    def planned_name(number):
        return served.request("POST", "/plans", served.study(name=f"n{number}")).json()["name"]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(planned_name, range(24))) == [f"n{number}" for number in range(24)]


def test_a_repeated_key_returns_the_same_study_and_refuses_another(served):
    study = served.endless(name="once")
    first = served.request("POST", "/studies", study, Idempotency_Key="k")
    again = served.request("POST", "/studies", dict(reversed(study.items())), idempotency_key="k")
    other = served.request("POST", "/studies", study | {"seed": 1}, Idempotency_Key="k")
    served.client.cancel(first.json()["id"])
    assert (first.status, again.status) == (202, 202)
    assert [found.id for found in served.client.studies(name="once")] == [first.json()["id"]] == [again.json()["id"]]
    assert refusal(other, 422)["errors"][0]["field"] == "Idempotency-Key"


@pytest.mark.slow
def test_a_running_study_shows_verdicts_so_far_while_the_next_waits_and_both_can_be_cancelled(served):
    client = served.client
    (served.root / "other").mkdir()
    first = client.submit(served.endless()).id
    second = client.submit(served.endless(target={"kind": "directory", "path": "other"})).id
    status = until(lambda: (s := client.status(first)).comparisons and s.comparisons[0].rounds >= 2 and s)
    assert (status.status, status.gate, client.status(second).status) == ("running", None, "queued")
    assert status.comparisons[0].interval
    assert status.progress.seconds_left.min > 0
    refusal(served.request("GET", f"/studies/{first}/result"), 409)
    for study_id in (second, first):
        assert client.cancel(study_id).cancel_requested
        assert client.wait(study_id).status == "cancelled"
    assert client.result(first).comparisons[0].rounds >= 2


@pytest.mark.slow
def test_ending_the_server_cancels_its_studies_and_removes_their_files(tmp_path):
    with serving(tmp_path) as served:
        ids = [served.client.submit(served.endless()).id for _ in range(2)]
        until(lambda: served.client.status(ids[0]).progress.trials_done)
        assert list(served.root.iterdir())
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait() == 0
    records = [Engine(served.home).index.get(study_id) for study_id in ids]
    assert [(record.status, record.closed) for record in records] == [("cancelled", True)] * 2
    assert not list(served.root.iterdir())


def test_a_port_in_use_is_explained(served, flipbench):
    done = flipbench("serve", "--port", served.url.rpartition(":")[2])
    assert (done.returncode, "Choose another" in done.stderr) == (2, True)


def test_the_api_function_loads_no_chart_library_and_no_command_line():
    code = "import functions.api, json, sys; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"vl_convert", "jinja2", "click", "rich", "flipbench.cli"} & set(modules)


def test_rounds_in_the_body_of_a_resume_are_refused_and_not_ignored(served, finished):
    response = served.request("POST", f"/studies/{finished.id}/resume", {"rounds": 6})
    assert (response.status, "?rounds=N" in response.json()["detail"]) == (400, True)
