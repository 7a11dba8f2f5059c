"""The `hexpatrol` command, as a workspace's own Python may start it."""

from hexpatrol.interpreter import switch_interpreter


def main() -> None:
    switch_interpreter()
    from hexpatrol.cli.main import main as run

    run()
