"""Who can reach the nodes: this computer alone, unless the user opens them to the network."""

import os
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from hexpatrol.resources import config_dir

_OLD_PROFILE, _PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def discovery_environment(network: bool) -> dict[str, str]:
    """This process's environment, with DDS opened or closed to other computers.

    A sourced ROS sets the range to SUBNET by itself, so that setting is no sign of the user's wish.
    """
    environment = dict(os.environ)
    profile = str(config_dir() / "dds" / "loopback.xml")
    environment.pop("ROS_LOCALHOST_ONLY", None)
    if network:
        if environment.get(_RANGE) != "SYSTEM_DEFAULT":
            environment[_RANGE] = "SUBNET"
        return {name: value for name, value in environment.items() if value != profile}
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        environment.pop(name, None)
    if "fastrtps" not in get_rmw_implementation_identifier():
        return environment | {_RANGE: "LOCALHOST", "ROS_LOCALHOST_ONLY": "1"}
    environment |= {_OLD_PROFILE: profile, _PROFILE: profile, _RANGE: "SYSTEM_DEFAULT"}
    # Fast DDS 3 renamed its library and the variable, and every node warns of the old name.
    if b"/libfastdds." in Path("/proc/self/maps").read_bytes():
        del environment[_OLD_PROFILE]
    return environment
