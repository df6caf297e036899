"""The page in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from settlewatch.domain.times import DAY_MS, iso, now_ms
from settlewatch.store.documents import read_status
from tests.support.commands import wait_for
from tests.views.sites import MARKUP, OPERATOR, USERS, opened, serving, workers_seen

PHONE = {"width": 360, "height": 740}


def structural_alarm_id(store):
    return next(a.id for a in read_status(store, "d 危房").alarms if a.kind == "structural")


def test_the_list_is_by_urgency_and_can_be_searched_and_filtered(served, page):
    page.goto(served.url)
    names = page.locator(".row .who b")

    expect(names).to_have_text(["d 危房", MARKUP, "b-silent", "e-new", "a-quiet"])
    shapes = page.locator(".row .who use").evaluate_all("all => all.map(u => u.href.baseVal)")
    assert len(set(shapes)) == 4
    assert page.evaluate("window.injected") is None

    page.click("#only-unknown")
    expect(names).to_have_text(["b-silent", "e-new"])
    page.locator("#search").press_sequentially("NEW")
    expect(names).to_have_text(["e-new"])
    expect(page.locator("#search")).to_be_focused()


def test_a_building_shows_its_reason_plan_limits_and_forecast_and_zooms(served, page):
    page.goto(f"{served.url}/#/building/c-creeping")

    expect(page.locator(".verdict h2")).to_contain_text("Grade 2")
    expect(page.locator("#plan .tilt")).to_be_visible()
    expect(page.locator("#walls svg")).to_have_count(4)
    expect(page.locator(".plot .annotation-text", has_text="Grade 2")).to_be_visible()
    traces = page.evaluate("document.querySelector('.plot').data")
    assert "A5 forecast" in [trace.get("name") for trace in traces]
    # The browser is in Lima; the plot keeps the site's time.
    last_ms = served.store.span_ms("c-creeping")[1]
    a5 = next(trace for trace in traces if trace.get("name") == "A5")
    assert a5["x"][-1][:16] == iso(last_ms, served.site.zone)[:16].replace("T", " ")

    box = page.locator(".plot .nsewdrag").first.bounding_box()
    with page.expect_request(re.compile("history.*end_ms")) as zoom:
        page.mouse.move(box["x"] + 200, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 300, box["y"] + 102, steps=5)
        page.mouse.up()
    start_ms, end_ms = map(int, re.findall(r"_ms=(\d+)", zoom.value.url))
    assert last_ms - 60 * DAY_MS < start_ms < end_ms < start_ms + 20 * DAY_MS

    whole = page.get_by_role("button", name="1 y")
    expect(whole).to_have_attribute("aria-pressed", "false")
    page.evaluate("document.querySelector('.plot').emit('plotly_doubleclick')")
    expect(whole).to_have_attribute("aria-pressed", "true")

    page.get_by_label("Before thermal correction").check()
    expect(
        page.locator(".plot .scatterlayer .js-line[style*='dasharray: 3px']").first
    ).to_be_attached()
    page.get_by_role("button", name="Raw readings").click()
    expect(page.locator(".plot .legendtext", has_text="A2")).to_be_visible()


def test_a_notifications_link_leads_through_sign_in_to_an_acknowledgement(street, page):
    site = street(USERS)
    with opened(site) as store, serving(site, store) as url:
        workers_seen(store)
        page.set_viewport_size(PHONE)
        page.goto(f"{url}/?from=chat#/alarm/d%20%E5%8D%B1%E6%88%BF/{structural_alarm_id(store)}")
        page.get_by_label("Name").fill(OPERATOR[0])
        page.get_by_label("Password").fill("mistyped")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        page.get_by_label("Password").fill(OPERATOR[1])
        page.get_by_role("button", name="Sign in").click()

        page.locator(".linked").get_by_role("button", name="Acknowledge").click()
        page.get_by_label("Comment").fill(MARKUP)
        page.locator("dialog .primary").click()

        expect(page.locator(".linked")).to_contain_text(MARKUP)
        (entry,) = store.entries("d 危房")
        assert (entry.action, entry.author, entry.comment) == ("ack", "ops", MARKUP)
        assert page.evaluate("window.injected") is None


def test_shelving_takes_a_name_a_reason_and_a_time(served, page):
    page.goto(f"{served.url}/#/alarm/d 危房/{structural_alarm_id(served.store)}")

    page.locator(".linked").get_by_role("button", name="Shelve").click()
    page.get_by_label("Your name").fill("Duty")
    page.locator("dialog select").select_option("24")
    page.get_by_label("Comment").fill("Propped")
    page.locator("dialog .primary").click()

    (entry,) = wait_for(lambda: served.store.entries("d 危房"))
    assert (entry.action, entry.author) == ("shelve", "Duty")
    assert entry.until_ms == pytest.approx(now_ms() + DAY_MS, abs=600_000)


def test_the_page_follows_the_state_and_is_never_green_when_cut_off(served, page):
    page.goto(f"{served.url}/#/building/a-quiet")
    green = page.locator("main .normal, main [href='#i-normal']")
    expect(page.locator(".verdict")).to_contain_text("Green")

    page.context.set_offline(True)
    expect(page.locator("#lost")).to_contain_text("No connection")
    expect(green).to_have_count(0)
    expect(page.locator(".verdict")).not_to_contain_text(re.compile("Green|Good|[Ss]afe"))

    page.context.set_offline(False)
    expect(page.locator(".verdict")).to_contain_text("Green")
    expect(page.locator("#lost")).to_be_hidden()

    workers_seen(served.store, for_ms=-1)
    expect(page.locator("#banners")).to_contain_text("Grading has stopped")
    expect(green).to_have_count(0)


def test_each_view_fits_a_phone_in_both_languages(served, page):
    page.set_viewport_size(PHONE)
    page.goto(served.url)
    for sign in ("Works trigger", "施工预警"):
        for view, ready in (
            ("system", "#processes"),
            ("building/c-creeping", ".plot .legend"),
            ("buildings", "a.row"),
        ):
            page.goto(f"{served.url}/#/{view}")
            expect(page.locator(ready).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
        expect(page.locator("main")).to_contain_text(sign)
        with page.expect_navigation():
            page.click("#language")
