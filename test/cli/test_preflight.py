import io
import json

import numpy as np
import pytest
import yaml

from hexpatrol.cli.main import main
from terrain_files import slope, write_terrain
from wire import DATUM_AMSL_M, GEOGRAPHY, Wire, make_fleet


def write_site(path, half_m):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    ring = GEOGRAPHY.to_degrees([(x * half_m, y * half_m) for x, y in corners])[:, ::-1]
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring.tolist()]}))


@pytest.fixture
def wire(tmp_path, monkeypatch):
    with Wire(make_fleet("px4", "arducopter")) as wire:
        monkeypatch.chdir(tmp_path)
        wire.drive_command("preflight", monkeypatch)
        write_site(tmp_path / "site.geojson", 50)
        fleet = wire.fleet.model_dump(mode="json", exclude_none=True)
        (tmp_path / "fleet.yaml").write_text(yaml.safe_dump(fleet))
        yield wire


@pytest.fixture
def preflight(capsys, monkeypatch):
    def run(*words, typed="", ground=("--terrain", "flat")):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as end:
            main(["preflight", "--site", "site.geojson", "--fleet", "fleet.yaml", *ground, *words])
        return end.value.code, *capsys.readouterr()

    return run


def test_from_factory_settings_to_a_go(wire, preflight):
    status, out, _ = preflight()
    assert status == 1
    assert "uav1: NO-GO" in out
    assert "FS_GCS_ENABLE is 0, should be 1" in out
    assert [vehicle.heard["PARAM_SET"] for vehicle in wire.vehicles] == [0, 0]

    status, out, _ = preflight("--vehicle", "uav1", "--set-parameters")
    assert status == 0
    assert "set RTL_ALT_M from 15 to 20" in out
    status, out, _ = preflight("--json")
    assert (status, [each["go"] for each in json.loads(out)["vehicles"]]) == (1, [False, True])
    assert [vehicle.orders for vehicle in wire.vehicles] == [0, 0]


def test_it_asks_before_it_replaces_a_fence(wire, preflight, tmp_path):
    assert preflight("--set-parameters")[0] == 0
    write_site(tmp_path / "site.geojson", 48)
    for words, typed in [((), ""), ((), "\nn\n"), (("--json",), "y\ny\n")]:
        status, out, _ = preflight(*words, typed=typed)
        assert (status, out.count("is not this site's")) == (1, 2)
    assert "uav0: GO" in preflight(typed="y\nn\n")[1]
    assert preflight("--replace-fence")[0] == 0
    assert list(tmp_path.glob("preflight/uav0-fence-*.plan"))


def test_an_unknown_vehicle_is_a_users_mistake(wire, preflight):
    status, _, err = preflight("--vehicle", "uav7")
    assert status == 2
    assert "unknown vehicle 'uav7'" in err


@pytest.mark.parametrize(
    ("east", "above_m", "verdicts"),
    [
        (0, 0.5, ("uav0: GO", "uav1: GO")),
        (0.15, 3, ("uav0: GO", "write datum_amsl_m: 2061.0, and height_m: ")),
        (0, 47, ("uav0: NO-GO", "from the ellipsoid")),
        (0, 4701, ("uav0: NO-GO", "The file seems to be in feet")),
    ],
)
def test_heights_from_the_terrain_are_checked_on_the_pads(
    wire, preflight, tmp_path, east, above_m, verdicts
):
    fleet = yaml.safe_load((tmp_path / "fleet.yaml").read_text())
    del fleet["datum_amsl_m"]
    for vehicle in fleet["vehicles"]:
        del vehicle["pad"]["height_m"]
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump(fleet))
    write_terrain(tmp_path / "hill.tif", GEOGRAPHY, slope(east, base_m=DATUM_AMSL_M + above_m))
    _, out, _ = preflight("--set-parameters", ground=("--terrain", "hill.tif"))
    assert all(verdict in out for verdict in verdicts), out


def test_the_ground_must_be_stated(wire, preflight):
    status, _, error = preflight(ground=())
    assert (status, "--terrain flat" in error) == (2, True)


@pytest.mark.parametrize(("rise_m", "by_gps"), [(25, False), (60, True), (-60, True)])
def test_a_barometer_is_not_trusted_far_above_or_below_the_pads(
    wire, preflight, tmp_path, rise_m, by_gps
):
    def ground_m(east_m, north_m):
        return DATUM_AMSL_M + np.interp(north_m, [-20, 50], [0, rise_m]) + 0 * east_m

    write_terrain(tmp_path / "hill.tif", GEOGRAPHY, ground_m)
    _, out, _ = preflight(ground=("--terrain", "hill.tif"))
    assert "NO-GO" in out
    assert ("EK3_SRC1_POSZ is 1, should be 3" in " ".join(out.split())) == by_gps


def test_a_lone_px4_over_terrain_may_not_start_down_far_from_its_pad(wire, preflight, tmp_path):
    fleet = yaml.safe_load((tmp_path / "fleet.yaml").read_text())
    (tmp_path / "fleet.yaml").write_text(
        yaml.safe_dump(fleet | {"vehicles": fleet["vehicles"][:1]})
    )
    write_terrain(tmp_path / "hill.tif", GEOGRAPHY, slope(0.02, base_m=DATUM_AMSL_M))
    wire.vehicles[0].parameters["NAV_ACC_RAD"] = 50
    assert "NAV_ACC_RAD" not in preflight()[1]
    assert "NAV_ACC_RAD" in preflight(ground=("--terrain", "hill.tif"))[1]
