"""What the page refuses, and how it words a failure, over real HTTP."""

import re
import shutil
from urllib.parse import urlencode

import pytest
import urllib3
import yaml

from flipbench.ui.access import LaunchTokens
from tests.api.serving import serving
from tests.ui.launching import launched

UNKNOWN = "20200101-000000-00000000"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as served:
        yield served


@pytest.fixture(scope="module")
def finished(served):
    return served.client.wait(served.client.submit(served.study(stop={"rounds": 1})).id)


@pytest.fixture(scope="module")
def remote(served, tmp_path_factory):
    with launched(tmp_path_factory.mktemp("home"), "--api", served.url) as page:
        yield page


def get(url, **headers):
    return urllib3.request("GET", url, headers=headers, retries=False)


def hidden_fields(response):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.data.decode()))


def post(served, path, fields, **headers):
    return served.request("POST", path, urlencode(fields), Content_Type="application/x-www-form-urlencoded", **headers)


def page_text(response, status):
    assert (response.status, response.headers["Content-Type"]) == (status, "text/html; charset=utf-8"), response.data
    return response.data.decode()


@pytest.fixture
def form(served):
    return hidden_fields(served.request("GET", "/ui/new"))


def test_with_api_nothing_is_shown_until_the_launch_address_has_been_opened(served, remote, finished):
    paths = ("/", "/?token=wrong", "/?token=%C3%A9", "/ui/new", f"/files/{finished.id}/report.html", "/studies")
    for path in paths:
        refusal = page_text(get(remote.url + path), 403)
        assert "needs its token" in refusal
        assert served.url.removeprefix("http://") not in refusal
    opened = get(remote.launch_url)
    assert (opened.status, opened.headers["Location"]) == (303, "/")
    cookie, _, attributes = opened.headers["Set-Cookie"].partition(";")
    assert "HttpOnly" in attributes
    assert finished.id in page_text(get(remote.url, Cookie=cookie), 200)
    assert get(remote.url, Cookie=cookie, Host="other.example").status == 403
    # It is no way through to the API itself.
    page_text(get(f"{remote.url}/studies", Cookie=cookie), 404)


def test_the_token_on_the_browsers_command_line_works_once():
    tokens = LaunchTokens()
    shown = [tokens.single_use, tokens.single_use, tokens.lasting, tokens.lasting, ""]
    assert [tokens.redeem(token) for token in shown] == [True, False, True, True, False]


def test_a_form_is_taken_only_from_the_page_itself(served, finished, form):
    path = f"/ui/studies/{finished.id}/delete"
    assert post(served, path, {}).status == 403
    assert post(served, path, {"form_token": "guess"}).status == 403
    for header in ({"Origin": "http://other.example"}, {"Host": "other.example"}, {"Sec_Fetch_Site": "same-site"}):
        assert post(served, path, form, **header).status == 403
    assert served.request("GET", path).status == 405
    assert served.client.status(finished.id).finished


def test_another_site_may_link_to_the_page_but_not_frame_or_fetch_it(served):
    def status(destination):
        return served.request("GET", "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest=destination).status

    assert [status(each) for each in ("document", "iframe", "image", "empty")] == [200, 403, 403, 403]


def test_a_report_is_sent_to_a_browser_in_a_sandbox(served, finished):
    response = served.request("GET", f"/files/{finished.id}/report.html", Accept="text/html")
    assert page_text(response, 200) == served.client.report(finished.id)
    assert response.headers["Content-Security-Policy"].startswith("sandbox allow-same-origin; default-src 'none'")


def test_only_the_text_whose_plan_was_seen_starts_and_only_once(served, form):
    text = yaml.safe_dump(served.study(name="seen", stop={"rounds": 1}))
    planned = hidden_fields(post(served, "/ui/new/edit", form | {"text": text})) | {"start": ""}
    assert "The plan" in page_text(post(served, "/ui/new/edit", planned | {"text": text.replace("seen", "other")}), 200)
    typed = planned | {"text": text.replace("\n", "\r\n")}
    started = {post(served, "/ui/new/edit", typed).headers["Location"] for _ in range(2)}
    assert not list(served.client.studies(name="other"))
    assert started == {f"/ui/studies/{study.id}" for study in served.client.studies(name="seen")}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "The study is empty"),
        ("study.yaml", "A study is keys and values"),
        ("name: x\n\tarms: []", 'data-line="2"'),
        ('{"name": "x",\n "target": {"kind": "directory", "path": "."},\n "workloads": 4}', 'data-line="3"'),
        ("name: x\nworkloads: [{rw: read, size: 1m}]\ntarget: {kind: directory, path: ..}", 'data-line="3"'),
        ("#" * 300_000, "at most 256 KiB"),
    ],
    ids=["empty", "a path", "tab", "json", "outside the root", "too large"],
)
def test_text_that_is_no_study_gets_its_fault_and_no_start_button(served, form, text, said):
    page = page_text(post(served, "/ui/new/edit", form | {"text": text}), 200)
    assert said in page
    assert 'id="start"' not in page


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/?nme=x", 400, "Did you mean"),
        ("/?after=99999999-999999-ffffffff", 400, "not the id of a study"),
        ("/?since=2026-02-01&until=2026-01-01", 400, "Swap them"),
        ("/ui/nothing", 404, "no page at this address"),
        (f"/ui/studies/{UNKNOWN}", 404, "no study"),
        (f"/ui/studies/{UNKNOWN}/bundle.zip", 404, "no study"),
        (f"/files/{UNKNOWN}/report.html", 404, "no study"),
        ("/ui/trends?series=none", 404, "has no history"),
        ("/ui/new/edit?example=../README", 400, "no example"),
        ("/ui/schedules", 200, "have cron call <code>"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(served, path, status, said):
    assert said in page_text(served.request("GET", path, Accept="text/html"), status)


def test_a_study_whose_bundle_is_gone_can_still_be_deleted(served, form):
    result = served.client.wait(served.client.submit(served.study(name="gone", stop={"rounds": 1})).id)
    shutil.rmtree(result.bundle)
    page = page_text(served.request("GET", f"/ui/studies/{result.id}"), 200)
    assert "is no longer at" in page
    assert post(served, re.search(r'action="([^"]*/delete)"', page)[1], form).status == 303
    assert not list(served.client.studies(name="gone"))


def test_a_delete_that_is_sent_twice_ends_at_the_list_both_times(served, form):
    result = served.client.wait(served.client.submit(served.study(name="twice", stop={"rounds": 1})).id)
    assert [post(served, f"/ui/studies/{result.id}/delete", form).status for _ in range(2)] == [303, 303]


def test_resume_shows_its_time_first_and_then_the_two_studies_lead_to_each_other(served, form):
    client = served.client
    first = client.wait(client.submit(served.study(name="resumed", stop={"rounds": 1})).id).id
    path = f"/ui/studies/{first}"

    def page(address):
        return page_text(served.request("GET", address), 200)

    assert 'id="ask-resume"' in page(path)
    few, many = (client.plan_resume(first, rounds=rounds).seconds.max for rounds in (2, 200))
    assert 0 < few < many and 'id="resume-time"' in page(f"{path}/resume?rounds=2")
    assert 'id="start"' not in page(f"{path}/resume?rounds=many")
    assert len(list(client.studies(name="resumed"))) == 1

    address = post(served, f"{path}/resume", form | {"rounds": "2"}).headers["Location"]
    second = client.wait(address.rpartition("/")[2]).id
    assert f'href="{path}"' in page(address) and f'href="{address}"' in page(path)
    assert 'id="ask-resume"' not in page(path)
    assert post(served, f"{path}/resume", form).headers["Location"] == address
    assert served.request("GET", f"/studies/{first}/resume").status == 409
    client.delete(second)
    assert "has since been deleted" in page(path) and 'id="ask-resume"' not in page(path)


def test_root_does_not_go_with_api(served, flipbench):
    done = flipbench("ui", "--api", served.url, "--root", ".")
    assert (done.returncode, "--root" in done.stderr) == (2, True)
