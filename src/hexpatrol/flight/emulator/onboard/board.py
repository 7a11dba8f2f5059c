"""The hardware and storage that outlast a reboot."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hexpatrol.flight.emulator.aircraft import Aircraft, Transmitter
from hexpatrol.flight.emulator.geodesy import Ground
from hexpatrol.flight.emulator.onboard.missions import MissionStore


@dataclass
class Board:
    system_id: int
    aircraft: Aircraft
    ground: Ground
    parameters: dict[str, float]
    missions: MissionStore
    send: Callable[[Any], None]
    transmitter: Transmitter = field(default_factory=Transmitter)
    ground_station: bool = False  # one is heard on another link
    reports_truth: bool = True
    port_rate_b_s: float | None = None  # if the link is on a PX4's telemetry port
