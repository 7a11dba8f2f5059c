"""Writes the fleet that a sizing flew as a fleet file, for a person to read and complete."""

import hashlib
import math
from pathlib import Path
from typing import Any

import yaml

from hexpatrol.files import read_bytes, write_text
from hexpatrol.flight.fleet import FLEET_VERSION, Fleet, Vehicle
from hexpatrol.settings import MAX_YAML_BYTES

_STEPS = """\
# Drones take off in this order, the highest layer first. docs/flight.md explains each key.
# Before a real flight, fill in the lines that are commented out, and check each pad, and each
# autopilot: px4 or arducopter. For ArduCopter, give the airframe its battery_cells.
# If you move a pad or change an airframe, fly the file again with `hexpatrol size --fleet`.
"""
_DATUM = "# datum_amsl_m: METRES    # the ground at the pads, above sea level\n"
_BLANKS = {
    "connection": "udpin:HOST:PORT",
    "system_id": "NUMBER",
    "autopilot": "px4 or arducopter",
}


def _seal(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest()[:12]
    return f"# Until it is edited, `hexpatrol size` may replace this file ({digest}).\n".encode()


def is_unedited_fleet(path: Path) -> bool:
    """Once an operator has added to it, the file is theirs."""
    if path.stat().st_size > MAX_YAML_BYTES:
        return False
    content = read_bytes(path, MAX_YAML_BYTES)
    body = content[: -len(_seal(b""))]
    return content == body + _seal(body)


def _yaml(data: Any, flow: bool | None = False) -> str:
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=math.inf
    )


def _vehicle(vehicle: Vehicle) -> str:
    entry = vehicle.model_dump(mode="json", exclude_defaults=True)
    entry["pad"] = vehicle.pad.model_dump(exclude_unset=True, exclude_none=True)  # 0 m is a height
    if vehicle.signing_key_file:  # it was found from the folder of another file
        entry["signing_key_file"] = str(vehicle.signing_key_file.absolute())
    lines = _yaml([entry], flow=None).splitlines()
    lines += [f"  # {key}: {blank}" for key, blank in _BLANKS.items() if key not in entry]
    return "".join(f"  {line}\n" for line in lines)


def write_fleet(path: Path, fleet: Fleet, heading: str) -> None:
    data = fleet.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    comment = "".join(f"# {line}\n" for line in heading.splitlines())
    parts = [
        f"{comment}{_STEPS}version: {FLEET_VERSION}\n"
        + (_yaml({"datum_amsl_m": data["datum_amsl_m"]}) if "datum_amsl_m" in data else _DATUM),
        *(_yaml({key: data[key]}) for key in ("airframes", "limits") if data.get(key)),
        "vehicles:\n" + "\n".join(map(_vehicle, fleet.vehicles)),
    ]
    body = "\n".join(parts) + "\n"
    write_text(path, body + _seal(body.encode()).decode())
