"""What a polygon is for comes from the file or the user, never from a guess."""

import pytest

import site_drawings as draw
from hexpatrol.errors import UserError
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from site_drawings import box, feature, geojson, kml, kml_polygon, placemark, read, save

FIELD = box(-100, -50, 100, 50)


@pytest.fixture
def contest(tmp_path):
    masts = [placemark("Mast", kml_polygon(box(x, 0, x + 10, 10))) for x in (0, 50)]
    text = kml(
        placemark("Fly zone", kml_polygon(box(-300, -300, 300, 300))),
        placemark("Search area, east", kml_polygon(FIELD)),
        placemark("Car park", kml_polygon(box(200, 200, 250, 250))),
        f"<Folder><name>Obstacles</name>{''.join(masts)}</Folder>",
    )
    return save(tmp_path / "contest.kml", text)


def test_unclear_polygons_are_listed(contest):
    with pytest.raises(UserError, match="--area NAME") as refusal:
        read(contest)
    for name in ("'Fly zone'", "'Search area, east'", "'Mast #2' in 'Obstacles'"):
        assert name in str(refusal.value)


def test_choosing_the_area_does_not_drop_the_obstacles_in_it(contest):
    with pytest.raises(UserError, match="may be obstacles") as refusal:
        read(contest, site_area="Search area, east")
    assert "Mast #1" in str(refusal.value)
    assert "Fly zone" not in str(refusal.value)
    assert "Car park" not in str(refusal.value)


@pytest.mark.parametrize(
    ("choices", "area_m2"),
    [
        ({"avoid": "Obstacles"}, 19_800),
        ({"avoid": " mast "}, 19_800),
        ({"avoid": "Mast #1, Mast #2"}, 19_800),
        ({"priority": "Mast #1=2,Mast #2=1.5"}, 20_000),
        ({"avoid": "Mast #1", "ignore": "Mast #2"}, 19_900),
        ({"priority": "Obstacles=2"}, 20_000),
    ],
)
def test_choices_by_name_and_folder(contest, choices, area_m2):
    site = read(contest, site_area="search area, EAST", **choices)
    assert site.area.area == pytest.approx(area_m2, rel=1e-4)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"site_area": "Car park", "avoid": "Mast #1,Mast #3"}, "no shape is named"),
        ({"site_area": "Serch"}, "no shape is named 'Serch'"),
        ({"site_area": "Car park", "avoid": "Car park"}, "two roles"),
        ({"site_area": "Car park", "priority": "Gate"}, "no shape is named 'Gate'"),
        ({"site_area": "Car park", "priority": "Mast=0.5"}, "factor"),
    ],
)
def test_mistaken_choices(contest, choices, message):
    with pytest.raises(UserError, match=message):
        read(contest, **choices)


def test_no_option_lifts_a_no_fly_zone(tmp_path):
    path = save(tmp_path / "a.plan", draw.plan([(True, FIELD), (False, box(0, 0, 9, 9))]))
    with pytest.raises(UserError, match="no option undoes"):
        read(path, ignore="exclusion 1")


def test_a_survey_beside_a_fence_is_used_on_request_and_stays_inside_it(tmp_path):
    text = draw.plan([(True, FIELD)], patterns=[("survey", box(50, 0, 150, 40))])
    path = save(tmp_path / "a.plan", text)
    assert read(path).area.area == pytest.approx(20_000, rel=1e-4)
    assert read(path, site_area="survey 1").area.area == pytest.approx(2_000, rel=1e-3)


def test_a_structure_is_never_the_area(tmp_path):
    tower = ("StructureScan", box(0, 0, 20, 20))
    with pytest.raises(UserError, match="structure to circle"):
        read(save(tmp_path / "alone.plan", draw.plan(patterns=[tower])))
    both = save(tmp_path / "both.plan", draw.plan(patterns=[tower, ("survey", FIELD)]))
    with pytest.raises(UserError, match="may be obstacles"):
        read(both)
    assert read(both, avoid="structure 1").area.area == pytest.approx(19_600, rel=1e-4)


def test_a_fence_file_as_no_fly_gives_its_exclusions(tmp_path):
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD)))
    fence = draw.plan([(True, box(-300, -300, 300, 300)), (False, box(0, 0, 10, 10))])
    area = read(site, no_fly=save(tmp_path / "b.plan", fence)).area
    assert area.area == pytest.approx(19_900, rel=1e-4)


def test_priority_zones_speed_up_their_cells(tmp_path):
    gate = feature(box(-100, -50, 0, 50), name="Gate", role="priority", priority="4")
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD), gate))
    more = save(tmp_path / "b.kml", kml(placemark("Yard", kml_polygon(box(-50, -50, 50, 50)))))
    for choices, yard in (({}, 3), ({"priority": "Yard=6"}, 6)):
        arena = load_arena(load_scenario(site=site, priority_zones=more, **choices))
        cells = arena.grid.cells_at([(-80, 0), (-25, 0), (25, 0), (80, 0)])
        assert arena.priority[cells].tolist() == [4, max(4, yard), yard, 1]


def test_a_scenario_file_finds_its_zones_beside_it(tmp_path):
    save(tmp_path / "gate.poly", draw.point_lines(box(0, 0, 40, 40)))
    text = "site: example\npriority_zones: gate.poly\npriority: polygon 1=5\n"
    arena = load_arena(load_scenario(str(save(tmp_path / "run.yaml", text))))
    assert set(arena.priority) == {1, 5}
