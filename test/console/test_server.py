"""The console over real sockets, on a patrol of point masses."""

import io
import json
import socket
import ssl
import stat
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.error import HTTPError

import numpy as np
import pytest
import rasterio.warp
from PIL import Image

from browsers import fetch, until
from hexpatrol import State, UserError
from hexpatrol.console.access import load_secrets
from hexpatrol.console.alerts import MAX_ALERTS, Alerts, flight_causes
from hexpatrol.console.board import Board
from hexpatrol.console.chart import Chart
from hexpatrol.console.orders import OrderQueue
from hexpatrol.console.settings import ConsoleSettings
from hexpatrol.flight.alarms.alarm import Stage
from hexpatrol.flight.operator.situation import AlarmNow, Situation, zones_now
from hexpatrol.settings import validate
from small_patrol import GATE, small_patrol, states

server_module = pytest.importorskip("hexpatrol.console.server")


def situation_of(patrol):
    pads = {"pads_m": patrol.airspace.pads, "stations": patrol.fleet.on_station}
    rest = {"run_id": 1, "rehearsed": True, "ended": False, "takeoff_battery": 0.6, "alarms": []}
    return Situation(patrol_s=patrol.world.time_s, zones=zones_now(patrol.watch), **pads, **rest)


class Served:
    """The patrol flies on a thread of its own, as the node's work is done on one."""

    def __init__(self, patrol, **settings):
        self.patrol, self.held_up, self._over = patrol, False, False
        self.pause_s = 0.01
        self.board = Board(patrol.crew.transport, patrol.clock)
        self._orders = OrderQueue(patrol.crew.client, self.board.alerts)
        self.server = server_module.Server(ConsoleSettings(**settings), self.board, self._orders)
        self._thread = threading.Thread(target=self._fly)
        self._thread.start()

    def _fly(self):
        while not self._over:
            if not self.held_up:
                self.patrol.tick()
                self._orders.work()
                self.server.publish(self.board.snapshot())
            time.sleep(self.pause_s)

    def ask(self, role, path, body=None, context=None, **headers):
        secret = getattr(self.server.secrets, role, role)
        headers |= {"Authorization": f"Bearer {secret}"} if role else {}
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        try:
            with fetch(f"{self.server.address}api/{path}", data, headers, context) as reply:
                return reply.status, json.load(reply)
        except HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def close(self):
        self._over = True
        self._thread.join()
        self.server.close()


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as cleanup:
        yield lambda **settings: cleanup.enter_context(
            closing(Served(small_patrol(tmp_path, 2), **settings))
        )


def test_each_secret_allows_only_its_own(serve):
    served, hold, alarm = serve(), {"order": "hold"}, {"place": GATE}
    requests = {"state": None, "chart": None, "ground": None, "orders": hold, "alarms": alarm}
    requests |= {"dismissals": {"alarm": None}, "acknowledgements": {"alerts": [1]}}
    allowed = {"": (), "guess": (), "é": (), "watcher": ("state", "chart", "ground")}
    for role, paths in (allowed | {"panel": ("alarms",)}).items():
        for path, body in requests.items():
            refused = served.ask(role, path, body)[0] in (401, 403)
            assert refused == (path not in paths), (role, path)
    assert served.ask("operator", "orders", hold, Origin="https://other.example")[0] == 403
    assert State.HOLD not in states(served.patrol)
    assert served.patrol.dispatcher.open[0].source == "panel"
    for greedy in ({"stay": 0}, {"watch_s": None}, {"watch_s": 9999}, {"source": "operator"}):
        assert served.ask("panel", "alarms", alarm | greedy)[0] == 400
    assert served.ask("operator", "orders", hold)[0] == 200
    assert states(served.patrol) == [State.HOLD] * 2


def test_a_kill_needs_its_name_twice_and_a_release_needs_one(serve):
    served = serve()
    for names, confirm in ((["drone0"], ""), (["drone0"], "drone1"), ([], ""), (["all"], "drone0")):
        assert (
            served.ask("operator", "orders", {"order": "kill", "names": names, "confirm": confirm})[
                0
            ]
            == 400
        )
    assert served.ask("operator", "orders", {"order": "release"})[0] == 400
    assert all(vehicle.armed for vehicle in served.patrol.vehicles)
    served.ask("operator", "orders", {"order": "kill", "names": ["drone0"], "confirm": "Drone0"})
    until(lambda: [vehicle.armed for vehicle in served.patrol.vehicles] == [False, True])


def test_bad_requests_are_refused_with_their_cause(serve):
    served = serve()
    for body in (b"", b"[]", b"\xff", b"[" * 5000, b'{"place": [NaN, 0]}', b'{"place": "\\ud800"}'):
        assert served.ask("panel", "alarms", body)[0] == 400
    assert served.ask("panel", "alarms", {"place": "\x1b[2J"})[0] == 400
    assert served.ask("panel", "alarms", b" " * 10_000)[0] == 413
    status, text = served.ask("panel", "alarms", {"place": "Shde"})
    assert (status, json.loads(text)["code"]) == (409, "bad_place")
    assert 429 in {served.ask("panel", "alarms", b"")[0] for _ in range(60)}
    assert served.ask("operator", "orders", {"order": "hold"})[0] == 200


def test_an_order_that_waited_for_a_stuck_console_is_never_given(serve):
    served = serve()
    served.held_up = True
    assert served.ask("operator", "orders", {"order": "land"})[0] == 503
    served.held_up = False
    assert served.ask("operator", "orders", {"order": "hold", "names": ["drone1"]})[0] == 200
    assert states(served.patrol) == [State.PATROL, State.HOLD]


def test_it_listens_on_loopback_and_elsewhere_only_with_tls(serve, tmp_path):
    assert serve().server.address.startswith("http://127.0.0.1:")
    for host in ("0.0.0.0", "::", "192.0.2.1", "console.example"):
        with pytest.raises(UserError, match="needs TLS"):
            validate(ConsoleSettings, {"host": host})
    pem, key = tmp_path / "console.pem", tmp_path / "console.key"
    pem.write_text("not a certificate")
    with pytest.raises(UserError, match="not a PEM certificate"):
        ConsoleSettings(certificate=pem).check_files()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=console"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *names, "-out", pem, "-keyout", key], check=True)
    served = serve(certificate=pem, private_key=key)
    assert served.ask("watcher", "state", context=ssl.create_default_context(cafile=pem))[0] == 200
    with pytest.raises(OSError):
        fetch(served.server.address.replace("https", "http"))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="in use"):
        serve(port=taken.getsockname()[1])


def test_secrets_are_kept_privately_and_no_other_file_is_taken_for_them(tmp_path):
    made = load_secrets(path := tmp_path / "secrets.json")
    assert load_secrets(path) == made != load_secrets(None)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for text in ("vehicles: []", json.dumps(made.model_dump() | {"panel": made.operator})):
        path.write_text(text)
        with pytest.raises(UserError):
            load_secrets(path)
        assert path.read_text() == text


def test_what_has_fallen_silent_is_not_shown_as_live(tmp_path):
    patrol = small_patrol(tmp_path, 2, 1)
    heard = {agent: patrol.crew.transport.heard(agent) for agent in range(3)}
    patrol.crew.transport.heard = heard.get
    board = Board(patrol.crew.transport, patrol.clock)
    board.hear_situation(situation_of(patrol))
    fresh = board.snapshot()
    assert fresh["world"]["live"]
    assert all(drone["live"] for drone in fresh["drones"])
    assert not fresh["alerts"]
    assert fresh["chores"] == ["Keep away from drone2: released, and may take off."]
    patrol.run(3)
    stale = board.snapshot()
    assert not stale["world"]["live"]
    assert not any(drone["live"] or drone["state"] or drone["link_ok"] for drone in stale["drones"])
    assert len(stale["alerts"]) == 4
    assert "silent" in stale["chores"][0]


def test_the_crew_is_told_to_swap_and_to_fetch(tmp_path):
    patrol = small_patrol(tmp_path, 2)
    patrol.vehicles[0].charge = 0.3
    patrol.crew.client.return_home("drone0")
    patrol.crew.client.land("drone1")
    assert patrol.run(200, lambda: states(patrol) == [State.GROUNDED] * 2)
    board = Board(patrol.crew.transport, patrol.clock)
    board.hear_situation(situation_of(patrol))
    swap, fetching = board.snapshot()["chores"]
    assert swap.startswith("Swap the battery of drone0")
    assert fetching.startswith("Bring drone1 back to its pad")


def test_an_alert_stays_until_it_is_acknowledged_and_comes_back_with_its_cause():
    alerts = Alerts()
    alerts.update({("wind",): "5 m/s"})
    alerts.update({})
    [first] = alerts.to_json()
    assert first["over"]
    alerts.update({("wind",): "6 m/s"})
    alerts.acknowledge([first["id"]])  # of what was on the screen, and not of what came since
    [second] = alerts.to_json()
    alerts.acknowledge([second["id"]])
    alerts.update({("wind",): "7 m/s"})
    assert not alerts.to_json()
    alerts.update({("failsafe",): "it lands"})
    blank = dict.fromkeys(AlarmNow.model_fields) | {"stage": Stage.REFUSED}
    alarms = [AlarmNow.model_construct(**blank | {"alarm": k}) for k in range(2 * MAX_ALERTS)]
    alerts.update(dict(flight_causes(SimpleNamespace(run_id=1, ended=True, alarms=alarms))))
    assert len(alerts.to_json()) == MAX_ALERTS
    assert alerts.to_json()[-1]["words"] == "it lands"


@pytest.mark.parametrize("bands", [1, 3, 4])
def test_an_orthophoto_in_another_system_lies_where_it_belongs(tmp_path, bands):
    site = small_patrol(tmp_path, 1, started=False).world.arena.site
    latitude, longitude = site.frame.to_degrees((60, 40))
    [x], [y] = rasterio.warp.transform("EPSG:4326", "EPSG:32630", [longitude], [latitude])
    pixels = np.full((bands, 200, 200), 30, np.uint8)
    pixels[:3, 96:104, 96:104], pixels[3:] = 250, 255
    grid = {
        "width": 200,
        "height": 200,
        "transform": rasterio.Affine(1, 0, x - 100, 0, -1, y + 100),
    }
    with rasterio.open(
        path := tmp_path / "photo.tif",
        "w",
        "GTiff",
        count=bands,
        dtype="uint8",
        crs="EPSG:32630",
        **grid,
    ) as photo:
        photo.write(pixels)
    content, _, (west, south, east, north) = Chart(
        site, None, ConsoleSettings(orthophoto=path)
    ).backdrop
    shown = np.array(Image.open(io.BytesIO(content)))
    rows, columns = np.nonzero((shown[..., 0] > 200) & (shown[..., 3] > 0))
    assert west + (east - west) * columns.mean() / shown.shape[1] == pytest.approx(60, abs=0.5)
    assert north - (north - south) * rows.mean() / shown.shape[0] == pytest.approx(40, abs=0.5)
    assert shown[-1, 0, 3] == 0

    with rasterio.open(path, "r+") as photo:
        photo.crs = "EPSG:32631"
    assert "nothing of this site" in Chart(site, None, ConsoleSettings(orthophoto=path)).trouble
    path.write_text("<VRTDataset/>")
    with pytest.raises(UserError, match="not a GeoTIFF"):
        ConsoleSettings(orthophoto=path).check_files()


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_the_pages_of_one_browser_do_not_wait_for_each_other(browser, serve):
    served = serve()
    served.pause_s = 0.6  # in turn, five pages would each be 3 s behind
    link = f"{served.server.address}#{served.server.secrets.watcher}"
    with ExitStack() as tabs:
        pages = [tabs.enter_context(browser.page(link, kind="tab")) for _ in range(5)]
        until(lambda: all(page.text("#drones") and not page.text("#banner") for page in pages))
