import pytest
import yaml

from hexpatrol.errors import UserError
from hexpatrol.nodes.launch.rviz import fitted_layout
from hexpatrol.nodes.patrol.plans import SIM_ARGUMENTS, plan_agent, plan_sim


def plan(**options):
    """As launch gives them: every argument, as text."""
    return plan_sim(dict.fromkeys(SIM_ARGUMENTS, "") | options)


def names(made):
    return [name for process in made.processes for name in process.node_names]


def test_a_small_team_gets_a_process_an_agent():
    made = plan(agents="10", namespace="lab/a/", external="9")
    assert names(made) == ["/lab/a/world", *(f"/lab/a/agent_{n}/policy" for n in range(9))]
    assert [process.essential for process in made.processes] == [True] + [False] * 9
    assert (made.reach.network, made.rviz) == (False, None)


def test_a_large_team_is_packed():
    made = plan(agents="100")
    assert len(made.processes) == 5
    assert sorted(names(made)[1:]) == sorted(f"/agent_{n}/policy" for n in range(100))


def test_arguments_mean_what_they_say():
    made = plan(noise="State", rviz="True", rate="1", network="FALSE", site="example")
    assert made.processes[0].parameters["stay"] is True
    view = yaml.safe_load(fitted_layout(made.rviz))["Visualization Manager"]["Views"]["Current"]
    west, south, east, north = made.rviz.bounds_m
    assert view["Scale"] * max(east - west, north - south) == pytest.approx(600)


def test_a_lone_agent_takes_its_place_in_the_team():
    assert names(plan_agent({"agent": "4", "namespace": "lab"})) == ["/lab/agent_4/policy"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rviz": "maybe"}, "rviz"),
        ({"rate": "-1"}, "rate"),
        ({"rate": "nan"}, "rate"),
        ({"namespace": "my-lab"}, "no ROS name"),
        ({"external": "3"}, "no agent 3"),
        ({"processes": "99"}, "processes"),
        ({"policy": "trial"}, "Did you mean 'trail'"),
        ({"record": "/"}, "not a bag"),
    ],
)
def test_a_mistake_is_refused_before_any_node_starts(options, cause):
    with pytest.raises(UserError, match=cause):
        plan(**options)
