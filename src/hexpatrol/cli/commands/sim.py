"""`hexpatrol sim`."""

from typing import Any, cast

import typer

from hexpatrol.cli.display import console, print_json, print_summary
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, node_options, output_options, run_options


@run_options()
@node_options
@output_options
def command(
    options: dict[str, Any],
    placement: dict[str, Any],
    files: dict[str, Any],
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a patrol on ROS 2 nodes, all in this process, with a live view."""
    from hexpatrol.nodes.launch.composed import composed, free_namespace, require_ros
    from hexpatrol.nodes.patrol.plans import plan_sim

    namespace = placement["namespace"] or free_namespace()
    fixed = {"namespace": namespace, "log_level": "warn", "replace": replace}
    plan = plan_sim(options | placement | files | fixed)
    require_ros()
    from hexpatrol.cli.live_map import live_map
    from hexpatrol.nodes.patrol.policy_node import PolicyNode
    from hexpatrol.nodes.patrol.world_node import WorldNode

    def report() -> None:
        if node.summary is None:
            console(stderr=True).print(f"Stopped at step {node.step:,} of {node.run.steps:,}.")
        elif as_json:
            print_json(node.summary)
        else:
            print_summary(node.run.title, node.summary)
            for path in filter(None, [*files.values(), placement["record"]]):
                console().print(f"Wrote {path}")

    with composed(plan, {"world": WorldNode, "agent": PolicyNode}) as (host, nodes):
        node = cast(WorldNode, nodes[0])
        with live_map(node.run, enabled=not as_json) as show:

            def show_until_done() -> bool:
                show(node.world, node.health)
                return node.done

            host.spin(show_until_done)
        host.before_leaving(report)
    if node.summary is None:
        raise typer.Exit(130)
