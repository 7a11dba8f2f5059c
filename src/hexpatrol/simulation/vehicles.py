"""What a rehearsal, a test or a campaign needs of simulated vehicles.

The emulator and the autopilots' own simulators both offer all of it, so one flight runs on either.
"""

from collections import Counter
from collections.abc import MutableMapping, Sequence
from typing import Protocol

from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import Vector


class TrueVehicle(Protocol):
    """What the referee sees of any simulated vehicle, and what the ground crew does to it."""

    @property
    def position(self) -> Vector:
        """Metres east and north of the fleet's anchor, and above its datum."""

    @property
    def velocity(self) -> Vector: ...

    @property
    def armed(self) -> bool: ...

    @property
    def airborne(self) -> bool:
        """Off the ground, whatever its land detector believes."""

    @property
    def crashed(self) -> bool: ...

    @property
    def charge(self) -> float: ...

    @property
    def mode_name(self) -> str: ...

    def swap_battery(self, charge: float = 1.0) -> None: ...


class SimulatedVehicle(TrueVehicle, Protocol):
    """One that speaks MAVLink: what it has been told, and what can be done to it."""

    link_cut: bool
    loss: float  # the share of messages lost, in each direction
    gps_lost: bool
    throttle_stick: float  # 0 is down and 0.5 the middle
    rc_lost: bool
    ground_station: bool  # one is heard on another link, as system 255
    orders: int  # set-points, and commands that arm, disarm or change mode
    heard: Counter[str]  # by message name

    @property
    def link_bytes(self) -> int:
        """All that it has sent and been sent on its connection."""

    @property
    def parameters(self) -> MutableMapping[str, float]:
        """Read and set as by a ground station, without the link under test."""

    def jump_gps(self, east_m: float, north_m: float) -> None:
        """Make the receiver's position false by this much, until told zero."""

    def offset_gps_height(self, up_m: float) -> None:
        """Make the receiver's height false by this much. Restart it for its origin to follow."""

    def offset_barometer(self, up_m: float) -> None:
        """Make the pressure altitude false by this much."""

    def limit_streams(self, rate_b_s: float) -> None:
        """PX4 only: stream as a telemetry port does, with this as its MAV_0_RATE."""

    def sag_battery(self, charge: float) -> None:
        """Lose charge that no current sensor counts, as a failing pack does."""

    def reboot(self) -> None: ...

    def carry_to(self, east_m: float, north_m: float) -> None:
        """Set it down elsewhere, disarmed and without a restart."""

    def pilot_takes_over(self, velocity: Vector = ..., mode: str = "") -> None:
        """Move the mode switch, by default to position hold, and hold the sticks there."""

    def require_signing(self, key: bytes) -> None: ...


class SimulatedFleet(Protocol):
    fleet: Fleet  # the one given, with every connection moved to this computer

    @property
    def vehicles(self) -> Sequence[SimulatedVehicle]: ...

    def step(self) -> None:
        """Pass messages on, and bring every vehicle up to the clock."""

    def close(self) -> None: ...
