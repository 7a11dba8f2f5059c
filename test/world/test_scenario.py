import pytest

from hexpatrol.errors import UserError
from hexpatrol.world.arena import load_arena
from hexpatrol.world.run_options import scenario_from_options
from hexpatrol.world.scenario import load_scenario


@pytest.fixture
def written(tmp_path):
    def write(content):
        path = tmp_path / "scenario.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.mark.parametrize("name", ["paper", "paper_figures"])
def test_shipped_scenarios_have_the_papers_cells_and_constants(name):
    scenario = load_scenario(name)
    arena = load_arena(scenario)
    assert (len(arena.grid), arena.rules.step_m, arena.rules.half_life_s) == (56, 15, 120)
    assert (arena.episode_steps(scenario), scenario.agents, scenario.episodes) == (200, 3, 100)


def test_another_hex_size_fills_the_rectangle():
    assert len(load_arena(load_scenario(hex_size_m=5)).grid) == 12 * 21 + 12 * 20
    assert load_scenario("paper_figures", hex_size_m="17.0") == load_scenario("paper_figures")


def test_options_mean_what_they_say_as_text():
    scenario = scenario_from_options(
        {"noise": " State", "agents": "4", "policy": "greedy, trail", "seed": "", "fail": "1@5"}
    )
    assert (scenario.noise, scenario.agents, scenario.seed) == ("state", 4, 0)
    assert scenario.policy == ("greedy", "trail")
    assert (scenario.fail[0].agent, scenario.fail[0].step) == (1, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(written, encoding):
    text = "# é\r\nagents: 010\r\nhalf_life_s: 1e3\r\nnoise: None\r\n"
    scenario = load_scenario(written(text.encode(encoding)))
    assert (scenario.agents, scenario.half_life_s, scenario.noise) == (10, 1000, "none")


def test_paths_start_at_the_scenario_file(written, tmp_path):
    scenario = load_scenario(written("site: yard.geojson\npolicy: [mine.py, greedy]"))
    assert scenario.site == tmp_path / "yard.geojson"
    assert scenario.policy == (str(tmp_path / "mine.py"), "greedy")


def test_a_flag_may_complete_a_file(written):
    assert load_scenario(written("fail: [7@10]"), agents=8).fail[0].agent == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agnets: 3", "unknown key 'agnets'. Did you mean 'agents'"),
        ("area: {widht_m: 3}", "area: unknown key 'widht_m'. Did you mean 'width_m'"),
        ("agents: 3\nagents: 4", "line 2: the key 'agents' appears twice"),
        ("agents: yes", "agents: true or false"),
        ("agents: 2.5", "agents: .*integer"),
        ("agents: 1001", "agents: .*less than or equal to 1000"),
        ("gain: .nan", "gain: .*finite"),
        ("gain: -1", "gain: .*greater than 0"),
        ("gain: 1,5", "gain: .*valid number"),
        ("steps: 1:30", "steps: .*integer"),
        ("half_life_s: 1:30.5", "half_life_s: .*valid number"),
        ("noise: off", "unknown noise 'off'"),
        ("noise: stat", "Did you mean 'state'"),
        ("fail: 3", "fail"),
        ("fail: 5@1", "no agent 5"),
        ("blackout: 9:3", "must come after"),
        ("version: 2\nnew_key: 1", "version 2 is newer"),
        ("", "key: value"),
        ("a: [", "line 1"),
        ("a: " + "[" * 50 + "]" * 50, "nested deeper"),
        ("a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("#" * 1_000_001, "larger than the limit"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 9)),
            "more than the limit",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_with_its_cause(written, text, cause):
    with pytest.raises(UserError, match=f"scenario.yaml.*{cause}"):
        load_scenario(written(text))
