"""Who can reach the nodes: this computer alone, unless the user opens them to the network."""

import os
from pathlib import Path

from hexpatrol.errors import UserError
from hexpatrol.resources import config_dir

_OLD_PROFILE, _PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
USERS_ENVIRONMENT = dict(os.environ)  # before any node closes it
_WAYS_OUT = (
    *("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT", "ROS2_EASY_MODE"),
    *("FASTDDS_ENVIRONMENT_FILE", "FASTDDS_BUILTIN_TRANSPORTS"),
)


def _middleware() -> str:
    from rclpy.utilities import get_rmw_implementation_identifier

    return str(get_rmw_implementation_identifier())


def _profile() -> str:
    return str(config_dir() / "dds" / "loopback.xml")


def require_fast_dds(middleware: str) -> None:
    """ROS's LOCALHOST range binds neither Cyclone DDS nor Zenoh to the loopback interface."""
    if "fastrtps" not in middleware:
        raise UserError(
            f"a flight cannot be kept off the network on {middleware}, so "
            "anyone could give it orders. Set RMW_IMPLEMENTATION=rmw_fastrtps_cpp."
        )


def require_isolation() -> None:
    """For a node of a flight, which obeys whatever reaches it."""
    require_fast_dds(_middleware())
    if os.environ.get(_PROFILE) != _profile():
        raise UserError(
            "a flight's nodes take no --network. To span computers, launch it with keys:=FILE."
        )


def discovery_environment(network: bool) -> dict[str, str]:
    """This process's environment, with DDS opened or closed to other computers.

    A sourced ROS sets the range to SUBNET by itself, so that setting is no sign of the user's wish.
    """
    environment = dict(os.environ)
    profile = _profile()
    environment.pop("ROS_LOCALHOST_ONLY", None)
    if network:
        if environment.get(_RANGE) != "SYSTEM_DEFAULT":
            environment[_RANGE] = "SUBNET"
        return {name: value for name, value in environment.items() if value != profile}
    for name in _WAYS_OUT:
        environment.pop(name, None)
    if "fastrtps" not in _middleware():
        return environment | {_RANGE: "LOCALHOST", "ROS_LOCALHOST_ONLY": "1"}
    environment |= {_OLD_PROFILE: profile, _PROFILE: profile, _RANGE: "SYSTEM_DEFAULT"}
    environment |= {"SKIP_DEFAULT_XML_FILE": "1"}  # one in the working folder would override ours
    # Fast DDS 3 renamed its library and the variable, and every node warns of the old name.
    if b"/libfastdds." in Path("/proc/self/maps").read_bytes():
        del environment[_OLD_PROFILE]
    return environment
