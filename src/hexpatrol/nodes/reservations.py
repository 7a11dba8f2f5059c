"""Names that only one process on this computer may use at a time, in each ROS domain.

Discovery could not do this job: it is slow to see a node, and slower to forget one.
"""

import hashlib
import os
import socket

from hexpatrol.errors import UserError
from hexpatrol.locks import lock

_held: dict[str, socket.socket] = {}


def ros_domain() -> str:
    return os.environ.get("ROS_DOMAIN_ID") or "0"


def reserve(name: str) -> bool:
    """Whether this process holds `name` now."""
    key = hashlib.sha256(f"{ros_domain()} {name}".encode()).hexdigest()
    if key not in _held:
        try:
            _held[key] = lock(key)
        except OSError:
            return False
    return True


def reserve_node(name: str) -> None:
    """Refuse to be the second node of this name on this computer."""
    if not reserve(name):
        raise UserError(
            f"{name} is already running on this computer. Stop it, or choose another namespace."
        )


def release_reservations() -> None:
    while _held:
        _held.popitem()[1].close()
