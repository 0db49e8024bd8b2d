"""The page in a real Chromium: over this machine with real fio, and over the stack on moto with simulated clients."""

import contextlib
import csv
import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import pytest
import yaml
from playwright.sync_api import expect

from flipbench import read_result
from flipbench.client import Client
from tests.api.serving import until
from tests.ui.deployed import deployed
from tests.ui.launching import launched

pytestmark = [pytest.mark.system, pytest.mark.slow]
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)
ODD_NAME = '<img src=x onerror="alert(1)"> a/b & 100% ' + "日本語" * 20
WORKLOADS = [{"rw": "randread", "bs": "4k", "size": "1m"}]


class Site:
    """A page, and the service behind it. `gateway` is None for this machine."""

    def __init__(self, page, client, keys, gateway=None, home=None):
        self.page, self.url, self.client, self.gateway, self.home = page, page.url, client, gateway, home
        self.keys = {
            "arms": ["a", "b"],
            "workloads": WORKLOADS,
            "stop": {"rounds": 2},
            "diagnose": {"rounds": 0},
        } | keys
        self.first = self.run(name=ODD_NAME, series="../odd", labels={"team": "<b>x"})
        self.second = self.run(name="Tuesday's run", series="../odd")

    def study(self, **keys):
        return self.keys | keys

    def run(self, **keys):
        return self.client.wait(self.client.submit(self.study(**keys)).id)

    @contextlib.contextmanager
    def long_study(self, name):
        """Yields the keys of a study that gets past its third round, and does not end until it is cancelled."""
        if self.gateway:
            with self.gateway.holding(trials=8):
                yield self.study(name=name, stop={"margin": "0.1%"})
            # On AWS, stopping the execution wakes the janitor, which cleans up.
            self.gateway.cloud.run_out()
        else:
            yield self.study(name=name, stop={"rounds": 5000})


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    root, home = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("home")
    keys = {"target": {"kind": "directory", "path": str(root)}, "trial": {"runtime": "100ms", "ramp": "0s"}}
    with launched(home, "--root", root) as page:
        yield Site(page, Client(page.url), keys, home=home)


@pytest.fixture(scope="module")
def service(shared_aws, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    keys = {"target": {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}}
    with deployed(shared_aws, folder) as gateway, launched(folder / "home", "--api", gateway.url) as page:
        yield Site(page, gateway.client, keys, gateway)
        gateway.cloud.join()
        gateway.cloud.check_permissions()


@pytest.fixture(params=["local", "service"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def visit(browser):
    """Opens a site's launch address. The test fails on a script error, an alert, or a request to anywhere else."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(PATIENCE_MS)

    def note_console(message):
        if "Failed to load resource" not in message.text:
            faults.append(message.text)

    def open_site(page):
        tab = context.new_page()
        tab.on("console", note_console)
        tab.on("pageerror", faults.append)
        tab.on("dialog", faults.append)
        tab.on("request", lambda request: request.url.startswith(page.url) or faults.append(request.url))
        tab.goto(page.launch_url)
        return tab

    yield open_site
    context.close()
    assert faults == []


def press_on(tab, selector):
    """Reaches an element with the Tab key alone, and presses Enter."""
    target = tab.locator(selector)
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return tab.keyboard.press("Enter")
        tab.keyboard.press("Tab")
    return pytest.fail(f"{selector} cannot be reached by keyboard")


def names(tab):
    return tab.locator(".row-name")


def test_what_was_typed_before_the_script_arrived_is_not_ignored(site, visit):
    tab, held = visit(site.page), []
    tab.route("**/page.js*", lambda route: held.append(route))
    with tab.expect_request("**/page.js*"):
        tab.reload(wait_until="commit")
    tab.get_by_role("searchbox").fill("SDAY'")
    held[0].continue_()
    expect(names(tab)).to_have_text(["Tuesday's run"], timeout=PATIENCE_MS)


def test_a_row_has_its_date_and_answer_and_each_filter_finds_it(site, visit):
    tab, summary = visit(site.page), site.client.status(site.first.id)
    row = tab.locator(f"#study-{site.first.id}")
    expect(row.locator(".row-name")).to_have_text(ODD_NAME)
    # A command in the answer is shown as code, without its backticks.
    expect(row.locator(".row-answer")).to_have_text(summary.answer.replace("`", ""))
    assert row.locator("time").get_attribute("datetime") == summary.created_at

    tab.keyboard.press("/")
    tab.keyboard.type("SDAY'")
    expect(names(tab)).to_have_text(["Tuesday's run"])
    expect(tab.get_by_role("searchbox")).to_be_focused()
    tab.reload()
    expect(names(tab)).to_have_text(["Tuesday's run"])

    tab.get_by_role("searchbox").fill("")
    tab.fill("[name=series]", "../odd")
    expect(names(tab)).to_have_text(["Tuesday's run", ODD_NAME])
    with tab.expect_response(re.compile("label=team$")) as half_typed:
        tab.fill("[name=label]", "team")
    half_typed.value.finished()
    expect(tab.locator("body")).not_to_have_class("is-loading")
    assert (tab.get_by_role("alert").count(), names(tab).count(), "label" in tab.url) == (0, 2, False)
    tab.keyboard.press("Tab")
    expect(tab.get_by_role("alert")).to_contain_text("Write it like team=storage")
    tab.fill("[name=label]", "team=<b>x")
    expect(names(tab)).to_have_text([ODD_NAME])
    other_gate = {"pass": "fail", "fail": "pass"}[summary.gate]
    for name, misses, matches in (("status", "failed", "completed"), ("gate", other_gate, summary.gate)):
        tab.select_option(f"[name={name}]", misses)
        expect(tab.get_by_text("No study matches")).to_be_visible()
        tab.select_option(f"[name={name}]", matches)
        expect(names(tab)).to_have_text([ODD_NAME])
    for name, misses in (("since", "2999-01-01"), ("until", "2001-01-01")):
        tab.fill(f"[name={name}]", misses)
        tab.locator(f"[name={name}]").blur()
        expect(tab.locator(".rows")).to_have_count(0)
        tab.fill(f"[name={name}]", summary.created_at[:10])
        expect(names(tab)).to_have_text([ODD_NAME])

    tab.goto(f"{site.url}/?series=../odd&limit=1")
    tab.click("#older")
    expect(names(tab)).to_have_text([ODD_NAME])
    expect(tab.locator("#older")).to_have_count(0)


def test_a_study_is_mended_planned_started_watched_cancelled_resumed_and_deleted_by_keyboard(site, visit):
    tab = visit(site.page)
    press_on(tab, ".top .button")
    press_on(tab, ".examples:not(details *) li:first-child a")
    with site.long_study("by keyboard") as keys:
        text = yaml.safe_dump(keys)
        tab.fill("#text", text.replace("bs: 4k", "bs: 4q"))
        expect(tab.locator(".faulty")).to_have_text("- bs: 4q")
        press_on(tab, "[data-line]")
        assert tab.evaluate("text.value.slice(text.selectionStart, text.selectionEnd)") == "- bs: 4q"
        tab.keyboard.type("- bs: 4k")
        cost = r"Cost\s*[\d.]+ USD" if site.gateway else r"Cost\s*Nothing"
        expect(tab.locator("#plan")).to_contain_text(re.compile(rf"Time\s*\d.*{cost}", re.DOTALL))
        assert not list(site.client.studies(name="by keyboard"))
        press_on(tab, "#start:enabled")

        expect(tab.locator("#so-far .interval").nth(1)).to_be_attached()
        spent = r"(under )?\$\d.*stops at \$" if site.gateway else "Nothing"
        expect(tab.locator(".figures")).to_contain_text(re.compile(rf"Time left\s*\d.*Spent\s*{spent}", re.DOTALL))
        press_on(tab, "#ask-cancel")
        with tab.expect_response(tab.url):
            pass
        expect(tab.get_by_role("button", name="Keep it running")).to_be_focused()
        with tab.expect_navigation():
            press_on(tab, "dialog .danger")
    expect(tab.locator(".title .badge")).to_have_text("Cancelled")
    expect(tab.frame_locator("iframe").locator("body")).to_contain_text("cancelled")
    cancelled = tab.url.rpartition("/")[2]

    press_on(tab, "#ask-resume")
    tab.fill("[name=rounds]", "2")
    expect(tab).to_have_url(re.compile("rounds=2$"))
    expect(tab.locator("#resume-time")).to_have_text(re.compile(r"\d"))
    press_on(tab, "#start:enabled")
    expect(tab.locator("#again")).to_be_visible()
    expect(tab.get_by_text("Resumes an earlier study")).to_be_visible()
    resumed = tab.url.rpartition("/")[2]
    assert site.client.result(resumed).resumes == cancelled

    press_on(tab, "[data-opens=delete]")
    tab.dblclick("#delete .danger")
    expect(tab.locator(".notice")).to_have_text(f"Study {resumed} was deleted.")
    assert [study.id for study in site.client.studies(name="by keyboard")] == [cancelled]


def test_a_finished_study_is_downloaded_compared_and_made_ready_to_run_again(site, visit, tmp_path):
    tab = visit(site.page)
    tab.get_by_role("link", name="Tuesday's run", exact=True).click()

    def download(name):
        tab.get_by_text("Download").click()
        with tab.expect_download() as started:
            tab.get_by_role("link", name=name).click()
        expect(tab.locator(".menu summary")).to_be_focused()
        return started.value.path()

    assert download("Report HTML").read_text() == site.client.report(site.second.id)
    assert {row["arm"] for row in csv.DictReader(download("Figures").read_text("utf-8-sig").splitlines())} == {"a", "b"}
    zipfile.ZipFile(download("Bundle")).extractall(tmp_path)
    assert read_result(tmp_path / site.second.id).comparisons == site.second.comparisons

    tab.get_by_role("link", name="Compare").click()
    tab.get_by_role("link", name=ODD_NAME).click()
    expect(tab.locator(".sides .row-name")).to_have_text([ODD_NAME, "Tuesday's run"])
    expect(tab.frame_locator("iframe").locator("h1")).to_have_text(f"{ODD_NAME} vs Tuesday's run")
    tab.fill("[name=margin]", "five")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("Write it like 5%")

    tab.get_by_role("link", name=ODD_NAME).click()
    tab.click("#again")
    expect(tab.locator("#start")).to_be_enabled()
    assert yaml.safe_load(tab.input_value("#text")) == site.client.document(site.first.id)


def test_on_a_phone_a_report_and_a_comparison_get_charts_that_are_drawn_for_it(local, visit):
    tab = visit(local.page)
    tab.set_viewport_size({"width": 390, "height": 800})
    for path in (f"studies/{local.second.id}", f"compare/{local.first.id}/{local.second.id}"):
        tab.goto(f"{local.url}/ui/{path}")
        chart = tab.frame_locator("iframe").locator("#chart-percentiles svg")
        expect(chart).to_have_attribute("width", re.compile(r"^3\d\d$"))
    tab.go_back()
    expect(tab).to_have_url(f"{local.url}/ui/studies/{local.second.id}")


def test_on_a_phone_the_start_button_does_not_cover_the_plan(local, visit):
    tab = visit(local.page)
    tab.set_viewport_size({"width": 390, "height": 400})
    tab.goto(f"{local.url}/ui/studies/{local.second.id}")
    tab.click("#again")
    assert tab.locator("#start").bounding_box()["y"] > tab.locator("#plan .pairs").bounding_box()["y"]


def test_every_link_leads_to_a_page_that_fits_a_phone(site, visit):
    tab, waiting, seen = visit(site.page), {f"{site.url}/"}, set()
    tab.set_viewport_size({"width": 390, "height": 800})
    while waiting:
        address = min(waiting)
        waiting.remove(address)
        # One page of each kind will do.
        kind = re.sub(r"\d{8}-\d{6}-\w{8}|(?<==)[^&]*", "", address)
        if kind in seen:
            continue
        seen.add(kind)
        response = tab.goto(address)
        assert (response.status, response.headers["content-type"]) == (200, "text/html; charset=utf-8"), address
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390, address
        assert "`" not in "".join(tab.locator("main p, main li").all_inner_texts()), address
        links = tab.eval_on_selector_all(
            "a[href]:not([download], [data-download], [href^='#'])",
            "links => links.map(link => new URL(link.getAttribute('href'), location).href)",
        )
        ids = {site.first.id, site.second.id}
        waiting |= {link for link in links if set(re.findall(r"\d{8}-\d{6}-\w{8}", link)) <= ids}
    assert len(seen) >= 12


def test_a_pasted_fio_command_becomes_a_study_and_a_bad_one_is_kept_with_its_fault(local, visit):
    tab = visit(local.page)
    tab.goto(f"{local.url}/ui/new")
    tab.fill("#pasted", "[job]\nrw=randread\nsize=1m\nbs=</textarea>")
    tab.get_by_text("Make a study of it").click()
    expect(tab.locator(".faulty")).to_have_text("bs=</textarea>")
    tab.fill("#pasted", "fio --name=db --rw=randread --bs=8k --size=1m")
    tab.get_by_text("Make a study of it").click()
    expect(tab.locator("#start")).to_be_enabled()
    assert yaml.safe_load(tab.input_value("#text"))["workloads"][0]["bs"] == "8k"


def test_a_draft_outlasts_a_reload_back_and_a_restart(visit, tmp_path):
    with launched(tmp_path / "home", "--root", tmp_path) as page:
        tab = visit(page)
        tab.goto(f"{page.url}/ui/new")
        tab.fill("#pasted", f"fio --name=db --rw=randread --size=1m --directory={tmp_path}")
        tab.get_by_text("Make a study of it").click()
        expect(tab.locator("#plan")).to_contain_text(str(tmp_path))
        draft = tab.input_value("#text").replace("name: db", "name: mine", 1)
        tab.fill("#text", draft.replace("}", "", 1))
        expect(tab.locator(".faulty")).to_contain_text("target: {kind")
        tab.fill("#text", draft)
        tab.reload()
        expect(tab.locator("#text")).to_have_value(draft)
        tab.get_by_role("link", name="Series", exact=True).click()
        tab.go_back()
        expect(tab.locator("#start")).to_be_enabled()
        assert tab.input_value("#text") == draft
    with launched(tmp_path / "home", "--root", tmp_path, "--port", page.url.rpartition(":")[2]):
        tab.fill("#text", draft + "seed: 1\n")
        expect(tab.locator("#start")).to_be_enabled()
        tab = visit(page)
        tab.goto(f"{page.url}/ui/new")
        tab.locator("#drafts").get_by_text("mine").click()
        expect(tab.locator("#text")).to_have_value(draft + "seed: 1\n")

        tab.goto(f"{page.url}/ui/new/edit?example=fsync-cost")
        example = tab.input_value("#text")
        tab.fill("#text", "name: edited")
        tab.reload()
        expect(tab.locator("#text")).to_have_value("name: edited")
        tab.click("#discard")
        tab.reload()
        expect(tab.locator("#text")).to_have_value(example)


def test_the_list_keeps_focus_while_a_study_appears_and_is_killed(local, visit, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(local.study(name="doomed", stop={"rounds": 5000})))
    command = [sys.executable, "-m", "flipbench", "run", tmp_path / "study.json"]
    tab = visit(local.page)
    focused = tab.locator(f"#study-{local.first.id} .row-name")
    focused.focus()
    with subprocess.Popen(command, env=os.environ | {"FLIPBENCH_HOME": str(local.home)}) as process:
        try:
            until(lambda: list(local.client.studies(name="doomed", status="running")))
            tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
            row = tab.locator(".row", has_text="doomed")
            expect(row.locator(".badge")).to_have_text("Running")
        finally:
            process.send_signal(signal.SIGKILL)
    expect(row.locator(".badge")).to_have_text("Failed")
    expect(row).to_contain_text("was killed")
    expect(focused).to_be_focused()


def test_a_schedule_shows_its_runs_and_its_trend_leads_to_the_study_that_regressed(service, visit):
    gateway, cloud = service.gateway, service.gateway.cloud
    service.client.set_schedule("nightly", service.study(name="nightly", arms=["all"]), "cron(0 2 * * ? *)")
    usual = cloud.agent.iops
    for night in range(7):
        cloud.clock.advance(86_400)
        cloud.agent.iops = usual if night < 5 else lambda *job: usual(*job) / 2
        gateway.fire("nightly", f"{datetime.fromtimestamp(cloud.clock.now(), UTC):%Y-%m-%dT%H:%M:%SZ}")
        cloud.run_out()
    cloud.agent.iops = usual
    latest = service.client.schedule("nightly").last_study

    tab = visit(service.page)
    tab.get_by_role("link", name="Schedules").click()
    tab.get_by_role("link", name="Last runs").click()
    expect(tab.locator(".row .badge")).to_have_text(["Completed"] * 7)
    tab.get_by_role("link", name="Series", exact=True).click()
    expect(tab.locator(".row").first).to_contain_text(re.compile(r"Regressed\s*nightly"))
    names(tab).first.click()
    expect(tab.locator(".chart .point")).to_have_count(7)
    expect(tab.locator(".point.regressed")).to_have_count(1)
    first_bad = service.client.schedule("nightly").runs[1].study
    assert (
        tab.locator("a:has(.point.suspected), .drop a").evaluate_all("links => links.map(a => a.getAttribute('href'))")
        == [f"/ui/studies/{first_bad}"] * 2
    )
    tab.locator(".chart a").last.focus()
    for key in ("ArrowLeft", "ArrowLeft", "ArrowRight", "ArrowRight", "Enter"):
        tab.keyboard.press(key)
    expect(tab).to_have_url(f"{service.url}/ui/studies/{latest}")


def test_when_the_service_refuses_the_page_says_so_loses_nothing_and_recovers(service, visit):
    tab = visit(service.page)
    editor = visit(service.page)
    editor.goto(f"{service.url}/ui/new/edit?study={service.second.id}")
    expect(editor.locator("#start")).to_be_enabled()
    text = editor.input_value("#text")
    service.gateway.refusing = True
    try:
        tab.get_by_role("searchbox").fill("Tuesday")
        expect(tab.locator("#outage")).to_contain_text(re.compile("out of date.*security token"))
        editor.click("#start")
        expect(editor.get_by_role("alert")).to_contain_text("security token")
        assert editor.input_value("#text") == text
    finally:
        service.gateway.refusing = False
    tab.bring_to_front()
    expect(names(tab)).to_have_text(["Tuesday's run"])
    expect(tab.locator("#outage")).to_be_empty()
