"""`hexpatrol formation sim`."""

from typing import Any, cast

import typer

from hexpatrol.cli.commands.formation.options import RUN_FLAGS
from hexpatrol.cli.display import console, print_json
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, node_options, settings_options
from hexpatrol.nodes.formation import plans


@settings_options(plans.FormationSim, **RUN_FLAGS, cell_size="M")
@node_options
def command(
    options: dict[str, Any],
    placement: dict[str, Any],
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run one episode on ROS 2 nodes, all in this process, with a live view."""
    from hexpatrol.nodes.launch.composed import composed, free_namespace, require_ros

    namespace = placement["namespace"] or free_namespace()
    fixed = {"namespace": namespace, "log_level": "warn", "replace": replace}
    plan = plans.plan_formation(options | placement | fixed)
    require_ros()
    from rich.live import Live

    from hexpatrol.nodes.formation.policy_node import PolicyNode
    from hexpatrol.nodes.formation.world_node import WorldNode
    from hexpatrol.reports.formation_summary import describe

    classes: dict[str, Any] = {
        plans.WORLD_EXECUTABLE: WorldNode,
        plans.AGENT_EXECUTABLE: PolicyNode,
    }
    screen = console(stderr=True)

    def report() -> None:
        if node.summary is None:
            screen.print(f"Stopped at step {node.step:,}.")
        elif as_json:
            print_json(node.summary)
        else:
            print(f"{node.world.picture()}\n{describe(node.summary)}")

    with composed(plan, classes) as (host, nodes):
        node = cast(WorldNode, nodes[0])
        with Live(console=screen, transient=True, auto_refresh=False) as live:

            def show_until_done() -> bool:
                if screen.is_terminal and not as_json:
                    live.update(f"{node.world.picture()}\nStep {node.step:,}", refresh=True)
                return node.done

            host.spin(show_until_done)
        host.before_leaving(report)
    if node.summary is None:
        raise typer.Exit(130)
