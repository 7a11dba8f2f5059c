"""A whole shift in a real browser, against a real rehearsal, down to the client's report."""

import csv
import json
import re
import signal
from xml.etree import ElementTree

import psutil
import pyogrio
import pytest

from browsers import ENTER, TAB, fetch, pdf_pages
from flight_graph import small_fleet, write_fleet
from site_drawings import box, feature, geojson, save

GATE = "=<img src=x> Gate"
COUNT_TONES = """(window.tones = 0, ((start) => (OscillatorNode.prototype.start = function (at) {
  window.tones++;
  start.call(this, at);
}))(OscillatorNode.prototype.start), 0)"""


def row(number, selector=""):
    return f"#drones li:nth-child({number + 1}) {selector}"


def give_orders(page):
    page.until(lambda: page.text(".why").count("Ready to be checked") == 2)
    page.shows("start the patrol", "#chores")
    assert GATE in page.text(".tag.zone")
    assert not page.value('all("img:not(.leaflet-image-layer)").length')
    page.click("#fleet-orders .start")
    page.click("#confirm .go")
    page.shows("uav1: go", "#answer")
    page.shows("2 of 2 on patrol")
    page.until(lambda: page.value('one("canvas.ground")?.width'))

    page.click(row(0, "summary"), by="touch")
    page.click(row(0, ".hold"), by="touch")
    page.shows("hold", row(0, ".state"))
    page.type(TAB + ENTER)  # Resume is next
    page.shows("patrol", row(0, ".state"))


def slip_on_kill(page):
    page.click(row(0, ".kill"))
    page.type(ENTER + "uav1" + ENTER)
    page.click("#confirm .go")
    page.click("#confirm .cancel")
    assert "Kill" not in page.text("#answer")


def answer_an_alarm(page):
    page.value(COUNT_TONES)
    page.point(page.spot("#map", 0.4, 0.6), by="touch")
    page.click("#investigate .go", by="touch")
    page.shows("is on its way", "#answer")
    page.shows("Reached in", "#alarms")
    page.until(lambda: page.value("window.tones") or page.text("#sound"))  # Firefox needs a speaker
    assert "Alarm 1" in page.text("#alerts")
    page.click("#alarms button")
    page.shows("dismissed", "#alarms")
    page.click("#acknowledge-all")
    page.until(lambda: not page.text("#alerts"))


def lose_the_connection(page, console):
    console.suspend()
    try:
        page.shows("NO CONNECTION", "#banner")
        assert page.text("#on-time") == "Coverage unknown"
        assert page.value('getComputedStyle(one("#map")).filter') == "grayscale(1)"
    finally:
        console.resume()
    page.shows("2 of 2 on patrol")
    page.until(lambda: not page.text("#banner"))


def only_watch(browser, links, stranger):
    with browser.page(links["watch"], width=820, height=1100) as page:
        page.shows("uav1", "#drones")
        assert not page.text(".orders")
        assert "#" not in page.value("location.href")
        assert "uav1" in pdf_pages(page.pdf())[0]
    with browser.page(links["address"]) as page:
        page.shows("This link does not open the console")
    with browser.page(stranger.as_uri()) as page:  # even one that has learnt the secret
        order = {"method": "POST", "body": json.dumps({"order": "land"})}
        order["headers"] = {"Authorization": f"Bearer {links['secret']}"}
        for mode in ("cors", "no-cors"):
            options = json.dumps(order | {"mode": mode})
            page.value(f"fetch('{links['address']}api/orders', {options}).then(() => 0, () => 0)")
        browser.errors.clear()


@pytest.mark.timeout(400)
def test_a_shift_from_the_start_to_the_report(browser, graph, hexpatrol, tmp_path):
    gate = feature(box(20, 20, 45, 45), name=GATE, revisit_s=3000)
    site = save(tmp_path / "yard.geojson", geojson(feature(box(-50, -50, 50, 50)), gate))
    fleet = write_fleet(tmp_path, small_fleet("px4", "arducopter"))
    flight = "--site", site, "--fleet", fleet, "--policy", "greedy", "--revisit", 5
    rehearsal = graph.hexpatrol("rehearse", *flight, "--console", "--manual", "--speedup", 5)
    printed = r"orders: ((\S+)#(\S+))\nTo watch only: (\S+)\n.* token (\S+)"
    found = graph.until(lambda: re.search(printed, rehearsal.out)).groups()
    links = dict(zip(("orders", "address", "secret", "watch", "token"), found, strict=True))
    [console] = psutil.Process(rehearsal.process.pid).children()
    (stranger := tmp_path / "stranger.html").write_text(
        "<!doctype html><title>Another site</title>"
    )

    with browser.page(links["orders"]) as page:
        give_orders(page)
        slip_on_kill(page)
        page.shows("Late: the rest", "#on-time")
        answer_an_alarm(page)
        lose_the_connection(page, console)
    only_watch(browser, links, stranger)
    with browser.page(links["orders"]) as page:
        page.shows("2 of 2 on patrol")
        panel = json.dumps({"place": GATE, "watch_s": 2}).encode()
        fetch(f"{links['address']}api/alarms", panel, {"Authorization": f"Bearer {links['token']}"})
        page.shows("watched for its whole time", "#alarms")
        page.click(row(1, "summary"))
        page.click(row(1, ".land"))
        page.click("#confirm .go")
        page.click("#fleet-orders .return")
        page.shows("grounded\ngrounded", ".state")
        page.click(row(1, ".kill"))
        page.type("uav1" + ENTER)
        page.shows("Kill uav1\nuav1: stays on the ground", "#answer")
        loaded = page.value('performance.getEntriesByType("resource").map((each) => each.name)')
        assert all(url.startswith((links["address"], "blob:")) for url in loaded)
    rehearsal.send(signal.SIGINT)
    assert rehearsal.wait() == 130
    assert not console.is_running()

    records, paths = (
        tmp_path / "rehearsal",
        [tmp_path / f"out.{end}" for end in ("geojson", "kml", "csv")],
    )
    for tracks in paths[:2]:
        flags = "--flights", tracks, "--log", paths[2], "--time-zone", "asia/tokyo", "--json"
        summary = hexpatrol("fleet", "report", records, *flags).json
    assert [(a["source"], a["stage"]) for a in summary["alarms"]] == [
        ("console", "dismissed"),
        ("panel", "watched"),
    ]
    assert all(0 < alarm["response_s"] < 40 for alarm in summary["alarms"])
    assert [flight["drone"] for flight in summary["flights"]] == ["uav0", "uav1"]
    tracks = json.loads(paths[0].read_text())["features"]
    assert pyogrio.read_info(paths[0])["features"] == len(tracks) == 2
    assert tracks[0]["properties"]["up_m"][-1] < 3  # the way home is in it
    assert len(ElementTree.parse(paths[1]).findall(".//{*}LineString")) == 2
    with paths[2].open(encoding="utf-8") as file:
        log = list(csv.DictReader(file))
    assert all(line["time"].endswith("+09:00") for line in log)
    assert any(line["reason"].startswith(f"'{GATE}") for line in log)
    with browser.page((records / "coverage.html").as_uri()) as page:
        page.until(lambda: page.value("document.body.dataset.drawn"))
        assert page.text("#replay ~ .agent") == "uav0\nuav1"
        first, *behind = pdf_pages(page.pdf())
    for words in ("Rehearsal: yard", "UTC+0900", "Fail", GATE, "Ground seen", "Gaps", "dismissed"):
        assert words in first
    assert "Flights and batteries" in " ".join(behind)
    assert "Flights and batteries" not in first
