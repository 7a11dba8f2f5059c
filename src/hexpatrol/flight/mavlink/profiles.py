"""All that the link needs to know about how the two autopilots differ."""

from collections.abc import Mapping
from dataclasses import dataclass

from hexpatrol.flight.link import Mode


@dataclass(frozen=True)
class Profile:
    name: str
    identity: int  # HEARTBEAT.autopilot
    modes: Mapping[int, tuple[Mode, str]]  # by HEARTBEAT.custom_mode
    mode_commands: Mapping[Mode, tuple[int, int]]  # DO_SET_MODE param2 and param3
    estimator_message: int
    glitch_flag: int
    innovation_ratios: tuple[str, ...]  # fields of that message: over 1, the GPS is rejected
    unseen_streams: frozenset[int]  # spend its rate budget, though silent or not in our dialect
    rate_parameters: str  # what to change when its link is too thin
    bytewise_integers: bool  # an integer parameter's bytes travel inside the float
    climbs_on_setpoints: bool  # otherwise it needs the take-off command, and no set-points
    setpoints_end_failsafe: bool
    speaks_to_stations_only: bool  # sends no text to a link without a ground station's heartbeat
    drops_fence_without_home: bool  # and reads it back all the same
    gauge_assumes_full: bool
    reports_fence_enabled: bool
    fence_capacity: int  # on common boards; a vehicle that holds fewer says so


def _px4(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


PX4 = Profile(
    name="PX4",
    identity=12,
    modes={
        _px4(1): (Mode.MANUAL, "Manual"),
        _px4(2): (Mode.MANUAL, "Altitude"),
        _px4(3): (Mode.MANUAL, "Position"),
        _px4(3, 1): (Mode.MANUAL, "Orbit"),
        _px4(3, 2): (Mode.MANUAL, "Position Slow"),
        _px4(4, 2): (Mode.TAKEOFF, "Takeoff"),
        _px4(4, 3): (Mode.HOLD, "Hold"),
        _px4(4, 4): (Mode.MANUAL, "Mission"),
        _px4(4, 5): (Mode.RETURN, "Return"),
        _px4(4, 6): (Mode.LAND, "Land"),
        _px4(4, 8): (Mode.MANUAL, "Follow Me"),
        _px4(4, 9): (Mode.LAND, "Precision Land"),
        _px4(4, 19): (Mode.MANUAL, "Guided Course"),
        _px4(4, 20): (Mode.LAND, "Descend"),
        _px4(5): (Mode.MANUAL, "Acro"),
        _px4(6): (Mode.EXTERNAL, "Offboard"),
        _px4(7): (Mode.MANUAL, "Stabilized"),
        _px4(10): (Mode.MANUAL, "Termination"),
        _px4(11): (Mode.MANUAL, "Altitude Cruise"),
        **{_px4(4, 11 + k): (Mode.MANUAL, f"External {k + 1}") for k in range(8)},
    },
    mode_commands={
        Mode.EXTERNAL: (6, 0),
        Mode.LAND: (4, 6),
        Mode.HOLD: (4, 3),
    },
    estimator_message=230,
    glitch_flag=1024,
    innovation_ratios=("vel_ratio", "pos_horiz_ratio"),
    unseen_streams=frozenset(
        {8, 25, 62, 124, 225, 231, 246, 253, 263, 265, 281, 284, 285, 290, 291, 292, 296, 330}
        | {339, 360, 380, 435, 436, 441, 514, 12901, 12904, 12918}
    ),
    rate_parameters="that port's MAV_0_RATE (or MAV_1_RATE, MAV_2_RATE) to 1200 or more",
    bytewise_integers=True,
    climbs_on_setpoints=True,
    setpoints_end_failsafe=True,
    speaks_to_stations_only=True,
    drops_fence_without_home=True,
    gauge_assumes_full=False,
    reports_fence_enabled=False,
    fence_capacity=64,
)

_COPTER_PILOTED = {
    **{0: "STABILIZE", 1: "ACRO", 2: "ALT_HOLD", 3: "AUTO", 5: "LOITER", 7: "CIRCLE", 11: "DRIFT"},
    **{13: "SPORT", 14: "FLIP", 15: "AUTOTUNE", 16: "POSHOLD", 18: "THROW", 19: "AVOID_ADSB"},
    **{20: "GUIDED_NOGPS", 22: "FLOWHOLD", 23: "FOLLOW", 24: "ZIGZAG", 25: "SYSTEMID"},
    **{26: "AUTOROTATE", 27: "AUTO_RTL", 28: "TURTLE"},
}

ARDUCOPTER = Profile(
    name="ArduCopter",
    identity=3,
    modes={
        **{number: (Mode.MANUAL, name) for number, name in _COPTER_PILOTED.items()},
        4: (Mode.EXTERNAL, "GUIDED"),
        6: (Mode.RETURN, "RTL"),
        9: (Mode.LAND, "LAND"),
        17: (Mode.HOLD, "BRAKE"),
        21: (Mode.RETURN, "SMART_RTL"),
    },
    mode_commands={Mode.EXTERNAL: (4, 0), Mode.LAND: (9, 0)},
    estimator_message=193,
    glitch_flag=32768,
    innovation_ratios=("velocity_variance", "pos_horiz_variance"),
    unseen_streams=frozenset(),
    rate_parameters="that port's SERIALn_BAUD, and the radio's air speed, to 57,600 baud or more",
    bytewise_integers=False,
    climbs_on_setpoints=False,
    setpoints_end_failsafe=False,
    speaks_to_stations_only=False,
    drops_fence_without_home=False,
    gauge_assumes_full=True,
    reports_fence_enabled=True,
    fence_capacity=70,
)

PROFILES = {"px4": PX4, "arducopter": ARDUCOPTER}
MULTICOPTER_TYPES = (2, 13, 14, 15, 29, 35, 43)  # MAV_TYPE


def commander_id(system_id: int) -> int:
    """The system id that we speak as, to the vehicle with `system_id`.

    ArduCopter's link-loss failsafe listens for one system id. Ours is neither a ground station's
    usual 255 nor shared between vehicles, so no other heartbeat can hide the death of a node.
    """
    return 255 - system_id
