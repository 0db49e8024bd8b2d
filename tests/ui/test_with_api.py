"""Schedules, reports and Compare through `ui --api`, over real HTTP to the stack on moto, with no browser."""

import csv
import html
import re

import pytest
import urllib3

from tests.ui.deployed import deployed
from tests.ui.launching import launched

pytestmark = pytest.mark.slow
STUDY = {
    "name": "nightly",
    "target": {"kind": "nfs", "server": "nas.example.com", "export": "/bench"},
    "arms": ["only"],
    "workloads": [{"name": "w", "rw": "randread", "bs": "4k", "size": "1m"}],
    "trial": {"runtime": "15s"},
    "stop": {"rounds": 2},
    "diagnose": {"rounds": 0},
}


class Site:
    """A page with two studies behind it: a schedule's, and one of larger blocks."""

    def __init__(self, gateway, page):
        self.client, self.url = gateway.client, page.url
        self.cookie = urllib3.request("GET", page.launch_url, retries=False).headers["Set-Cookie"].partition(";")[0]
        self.client.set_schedule("each-night", STUDY, "cron(0 2 * * ? *)")
        gateway.fire("each-night", "2030-01-01T02:00:00Z")
        gateway.cloud.run_out()
        self.first = self.client.schedule("each-night").last_study
        larger = STUDY | {"name": "larger", "workloads": [STUDY["workloads"][0] | {"bs": "8k"}]}
        self.second = self.client.wait(self.client.submit(larger).id).id

    def get(self, path, status=200):
        response = urllib3.request("GET", self.url + path, headers={"Cookie": self.cookie}, retries=False, timeout=120)
        assert response.status == status, response.data
        return response.data.decode("utf-8-sig")


@pytest.fixture(scope="module")
def site(shared_aws, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with deployed(shared_aws, folder) as gateway, launched(folder / "home", "--api", gateway.url) as page:
        yield Site(gateway, page)
        gateway.cloud.join()
        gateway.cloud.check_permissions()


def test_a_schedule_shows_its_run_with_its_answer(site):
    for path in ("/ui/schedules", "/ui/schedule?name=each-night"):
        page = html.unescape(site.get(path))
        assert "cron(0 2 * * ? *)" in page and f'href="/ui/studies/{site.first}"' in page
        assert site.client.status(site.first).answer[:20] in page
        # It has no `expect`, so nothing is coloured by its gate.
        assert set(re.findall(r'class="badge (\w+)', page)) == {"completed"}
    site.get("/ui/schedule?name=unknown", 404)


def test_a_series_of_one_night_has_too_little_history(site):
    for path in ("/ui/series", "/ui/trends?series=nightly"):
        assert "Too little history" in site.get(path)


def test_a_report_and_its_figures_come_from_the_services_bucket(site):
    address = re.search(r'<iframe[^>]* src="([^"]+)"', site.get(f"/ui/studies/{site.first}"))[1]
    assert site.get(address) == site.client.report(site.first)
    rows = csv.DictReader(site.get(f"/ui/studies/{site.first}/figures.csv").splitlines())
    assert {(row["workload"], row["arm"]) for row in rows} == {("w", "only")}


def test_compare_names_both_studies_and_what_was_declared_and_takes_a_reports_word_for_a_metric(site):
    path, query = f"/ui/compare/{site.first}/{site.second}", "?vary=bs&metric=Mean+latency"
    assert path in site.get(f"/ui/studies/{site.second}/compare")
    assert re.findall(r"<code>(bs=\w+)</code>", site.get(path + query)) == ["bs=4k", "bs=8k"]
    report = html.unescape(site.get(f"{path}/report{query}"))
    assert "nightly vs larger" in report and "from 'nightly' to 'larger': bs 4k → 8k" in report
    assert "mean latency" in report
    assert "is not known" in site.get(f"{path}?metric=speed", 400)
