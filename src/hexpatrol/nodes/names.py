"""Namespaces and frames."""

import re

from hexpatrol.errors import UserError

MAP_FRAME = "map"
MAX_NAMESPACE_LENGTH = 120


def join(namespace: str, name: str) -> str:
    """`name` within `namespace`, unless it is absolute."""
    return name if name.startswith("/") or not namespace else f"{namespace.rstrip('/')}/{name}"


def frame_name(namespace: str, name: str) -> str:
    """tf has one tree for all namespaces, so a frame carries its own."""
    return join(namespace, name).lstrip("/")


def absolute_namespace(text: str) -> str:
    name = text.strip().strip("/")
    if name and not re.fullmatch(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise UserError(
            f"namespace: '{text}' is no ROS name: use letters, digits and underscores, "
            "with no digit first"
        )
    if len(name) > MAX_NAMESPACE_LENGTH:
        raise UserError(f"namespace: longer than the limit of {MAX_NAMESPACE_LENGTH} characters")
    return f"/{name}"


def agent_name(index: int) -> str:
    return f"agent_{index}"


def split_agent_namespace(namespace: str) -> tuple[str, int]:
    """The team's namespace and the agent's number."""
    match = re.fullmatch(r"(.*)/agent_(0|[1-9]\d*)", namespace)
    if not match:
        raise UserError(
            f"an agent's namespace must end in agent_N, not '{namespace}'. "
            "Add: --ros-args -r __ns:=/agent_0"
        )
    return match[1] or "/", int(match[2])
