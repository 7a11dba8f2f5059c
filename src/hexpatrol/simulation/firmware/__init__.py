"""The user's own ArduCopter or PX4 SITL program, run as a fleet of simulated vehicles."""

from hexpatrol.simulation.firmware.fleet import FirmwareFleet
from hexpatrol.simulation.firmware.programs import Program, find_programs

__all__ = ["FirmwareFleet", "Program", "find_programs"]
