"""The fleet file: which vehicles fly, how to reach them, and the limits that keep them safe."""

import re
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.files import user_path
from hexpatrol.settings import Settings, check_version, read_yaml, validate
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.scenario import DEFAULT_CEILING_M

FLEET_VERSION = 1
MAX_VEHICLES = 30
MIN_CLEARANCE_M = 10.0  # of the lowest layer, over the ground, the pads and the obstacles
LEAST_SPACING_M = 7.0  # between layers
_CONNECTION = re.compile(
    r"(udpin|udpout|tcp):[^:\s\0]+:(?P<port>\d{1,5})|serial:[^\s\0]+:\d{4,7}", re.ASCII
)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Autopilot = Annotated[Literal["px4", "arducopter"], BeforeValidator(_lower)]


def _check_topic(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w{0,99}(/[A-Za-z_]\w{0,99}){0,9}", name, re.ASCII):
        raise ValueError(f"{name!r:.60} is no ROS topic name, such as /rover/odom")
    if re.fullmatch(r"(.*/agent_\d+/)?(cmd_vel|odometry|battery_state)", name):
        raise ValueError(f"hexpatrol itself uses '{name}'. Give the robot's topic from the root /")
    return name


TopicName = Annotated[str, AfterValidator(_check_topic)]


class Airframe(Settings):
    """What a type of vehicle can be relied on to do. Understate it."""

    max_speed_m_s: float = Field(default=6.0, gt=0, le=20)
    airspeed_m_s: float = Field(default=10.0, gt=0, le=50)  # at full lean, until it is measured
    braking_m_s2: float = Field(default=2.0, ge=0.5, le=10)
    climb_m_s: float = Field(default=2.5, ge=0.5, le=10)
    descent_m_s: float = Field(default=1.5, ge=0.5, le=5)
    reaction_s: float = Field(
        default=0.8, ge=0.1, le=5
    )  # from a change in the world to full braking
    endurance_s: float = Field(default=1200.0, ge=60)  # on a full battery
    battery_cells: int | None = Field(default=None, ge=1, le=24)  # lets voltage overrule the gauge
    camera: Camera = Camera()


class Limits(Settings):
    ceiling_m: float = Field(default=DEFAULT_CEILING_M, gt=0, le=1000)
    layer_spacing_m: float = Field(default=8.0, ge=LEAST_SPACING_M)
    separation_m: float = Field(default=10.0, ge=8, le=100)  # horizontal
    fence_margin_m: float = Field(
        default=4.0, ge=2, le=100
    )  # where we come to rest, inside the airspace
    max_pad_distance_m: float = Field(default=500.0, gt=0)  # from the area
    coast_s: float = Field(
        default=1.0, ge=0.5, le=5
    )  # how long an autopilot may follow an old set-point
    command_timeout_s: float = Field(
        default=2.0, gt=0, le=30
    )  # past the end of its step; then hold
    pose_timeout_s: float = Field(default=1.0, ge=0.5, le=3)  # then hold
    hold_timeout_s: float = Field(default=15.0, gt=0, le=300)  # then return
    takeoff_interval_s: float = Field(default=5.0, ge=1)
    return_interval_s: float = Field(default=20.0, ge=0, le=120)
    swap_s: float = Field(default=180.0, ge=0)  # from touch-down to release, for planning reliefs
    takeoff_battery: float = Field(default=0.6, gt=0, le=1)
    landing_battery: float = Field(default=0.15, ge=0.05, le=0.5)  # left at touch-down
    stay_on_patrol: int | None = Field(default=None, ge=0, le=MAX_VEHICLES)  # during alarms
    onboard_returns: bool = True  # where they are proved safe; otherwise a failsafe lands
    level_ground_m: float = Field(default=10.0, ge=0)  # over less relief, the layers are level

    @model_validator(mode="after")
    def _check_batteries(self) -> "Limits":
        if self.takeoff_battery <= self.landing_battery:
            raise ValueError(
                f"takeoff_battery ({self.takeoff_battery:g}) must be above "
                f"landing_battery ({self.landing_battery:g})"
            )
        return self


class Pad(Settings):
    """Where a vehicle takes off and lands: `lat` and `lon`, or `x` and `y` in the map frame."""

    lat: float | None = Field(default=None, ge=-90, le=90)
    lon: float | None = Field(default=None, ge=-180, le=180)
    x: float | None = Field(default=None, ge=-1e6, le=1e6)
    y: float | None = Field(default=None, ge=-1e6, le=1e6)
    height_m: float = Field(default=0.0, ge=-500, le=500)  # above the datum

    @model_validator(mode="before")
    @classmethod
    def _check_form(cls, data: Any) -> Any:
        # YAML reads the digits after a decimal comma as another key.
        if not isinstance(data, dict | Pad) or any(str(key).isdigit() for key in dict(data)):
            raise ValueError("write it as {lat: 52.4083, lon: -3.6206}, with decimal points")
        return data

    @model_validator(mode="after")
    def _one_position(self) -> "Pad":
        given = {key for key in ("lat", "lon", "x", "y") if getattr(self, key) is not None}
        if given not in ({"lat", "lon"}, {"x", "y"}):
            raise ValueError("give either lat and lon, or x and y")
        return self

    @property
    def surveyed(self) -> bool:
        """Whether its height is given. If not, it is the terrain's, or 0 on flat ground."""
        return "height_m" in self.model_fields_set


class Robot(Settings):
    """How a vehicle of the topics backend is wired. A relative topic is in its namespace."""

    odom: TopicName | None = None  # with none of these three, `odom` and `pose` are both heard
    pose: TopicName | None = None
    pose_with_covariance: TopicName | None = None
    tf_namespace: TopicName | None = None  # of its tf and tf_static, if not the root
    battery: TopicName = "battery"
    cmd_vel: TopicName = "safe_cmd_vel"
    stamped: bool = True  # TwistStamped, or else Twist
    drive: Annotated[Literal["holonomic", "differential"], BeforeValidator(_lower)] = "holonomic"
    max_turn_rad_s: float = Field(default=1.0, ge=0.2, le=10)
    origin: Annotated[Literal["map", "pad"], BeforeValidator(_lower)] = "map"  # of its poses
    origin_yaw_deg: float = Field(default=0.0, ge=-360, le=360)  # of that frame's x, from east

    @model_validator(mode="after")
    def _check_wiring(self) -> "Robot":
        if self.origin_yaw_deg and self.origin != "pad":
            raise ValueError("origin_yaw_deg needs origin: pad")
        if sum(map(bool, (self.odom, self.pose, self.pose_with_covariance))) > 1:
            raise ValueError("give only one of odom, pose and pose_with_covariance")
        return self

    @property
    def absolute_topics(self) -> set[str]:
        names = self.odom, self.pose, self.pose_with_covariance, self.battery, self.cmd_vel
        return {name for name in names if name and name.startswith("/")}


class Vehicle(Settings):
    name: str
    altitude_m: float = Field(ge=0)  # its layer, above the floor; 0 for a ground robot
    pad: Pad
    connection: str | None = None  # these three are needed for MAVLink only
    system_id: int | None = Field(default=None, ge=1, le=250)
    autopilot: Autopilot | None = None
    airframe: str | None = None
    spare: bool = False
    signing_key_file: Path | None = None
    thin_link: bool | None = None  # a telemetry radio; by default the link finds out
    robot: Robot = Robot()

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w-]{0,31}", name):  # it is typed in orders, and names files
            raise ValueError(f"use up to 32 letters, digits, '_' and '-', not {name!r:.60}")
        return name

    @field_validator("connection")
    @classmethod
    def _check_connection(cls, text: str | None) -> str | None:
        match = _CONNECTION.fullmatch(text or "")
        if text is not None and not (match and 0 < int(match["port"] or 1) < 65536):
            raise ValueError(
                "expected udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or "
                f"serial:DEVICE:BAUD, not {text!r:.60}"
            )
        return text

    @model_validator(mode="after")
    def _check_drive(self) -> "Vehicle":
        if self.flies and self.robot.drive == "differential":
            raise ValueError("a differential drive is a ground robot's: give altitude_m: 0")
        return self

    @property
    def flies(self) -> bool:
        return self.altitude_m > 0

    @property
    def return_height_m(self) -> float:
        """Of its layer above its pad, where the floor is at the datum."""
        return self.altitude_m - self.pad.height_m


class Fleet(Settings):
    version: Literal[1] = 1
    datum_amsl_m: float | None = Field(default=None, ge=-500, le=9000)  # for MAVLink on flat ground
    airframes: dict[str, Airframe] = Field(default_factory=dict)
    limits: Limits = Limits()
    vehicles: tuple[Vehicle, ...] = Field(min_length=1, max_length=MAX_VEHICLES)

    @field_validator("airframes", "limits", mode="before")
    @classmethod
    def _allow_empty(cls, section: Any) -> Any:
        return {} if section is None else section  # every line of it is commented out

    @model_validator(mode="after")
    def _check_identities(self) -> "Fleet":
        for first, second in combinations(self.vehicles, 2):
            if first.name.lower() == second.name.lower():
                raise ValueError(f"two vehicles are named '{first.name}'")
            if first.system_id is not None and first.system_id == second.system_id:
                raise ValueError(
                    f"{first.name} and {second.name} both have system id {first.system_id}"
                )
            shared = first.robot.absolute_topics & second.robot.absolute_topics
            if shared:
                raise ValueError(f"{first.name} and {second.name} both use {min(shared)}")
        for vehicle in self.vehicles:
            if vehicle.name.lower() == "all":
                raise ValueError("'all' means the whole fleet, so no vehicle can have that name")
            if vehicle.airframe is not None and vehicle.airframe not in self.airframes:
                problem = unknown_name("airframe", vehicle.airframe, self.airframes)
                raise ValueError(f"{vehicle.name}: {problem}")
            if vehicle.airframe is None and len(self.airframes) > 1:
                raise ValueError(f"{vehicle.name}: give its airframe: {', '.join(self.airframes)}")
        if self.on_station == 0:
            raise ValueError("every vehicle is a spare: at least one must start the patrol")
        return self

    @model_validator(mode="after")
    def _check_layers(self) -> "Fleet":
        spacing_m = self.limits.layer_spacing_m
        stack = sorted((v for v in self.vehicles if v.flies), key=lambda v: v.altitude_m)
        if problem := self._misfit([0.0]):
            raise ValueError(problem)
        for lower, upper in combinations(stack, 2):
            if upper.altitude_m - lower.altitude_m < spacing_m - 1e-9:
                raise ValueError(
                    f"{lower.name} and {upper.name} fly at {lower.altitude_m:g} and "
                    f"{upper.altitude_m:g} m: layers must be {spacing_m:g} m apart"
                )
        return self

    def check_over_flat_ground(self) -> None:
        """With no terrain, the pads are all that is known of the ground."""
        if problem := self._misfit([0.0, *(vehicle.pad.height_m for vehicle in self.vehicles)]):
            raise UserError(f"fleet: {problem}")

    def _misfit(self, grounds_m: list[float]) -> str:
        """Why level layers do not fit between ground of these heights and the ceiling."""
        stack = sorted((v for v in self.vehicles if v.flies), key=lambda v: v.altitude_m)
        if stack and (top_m := stack[-1].altitude_m - min(grounds_m)) > self.limits.ceiling_m:
            return (
                f"the fleet does not fit under the ceiling of {self.limits.ceiling_m:g} m: "
                f"{stack[-1].name} would fly {top_m:g} m above the lowest ground"
            )
        if stack and stack[0].altitude_m < max(grounds_m) + MIN_CLEARANCE_M:
            return (
                f"{stack[0].name}: altitude_m must be at least {MIN_CLEARANCE_M:g} m above "
                "the ground and the highest pad"
            )
        return ""

    @property
    def lowest_layer_m(self) -> float:
        """0 if any vehicle is a ground robot, which passes over nothing."""
        return min(vehicle.altitude_m for vehicle in self.vehicles)

    @property
    def on_station(self) -> int:
        """How many vehicles patrol at a time."""
        return sum(not vehicle.spare for vehicle in self.vehicles)

    @property
    def stay_on_patrol(self) -> int:
        """How many vehicles no alarm may take off the patrol."""
        given = self.limits.stay_on_patrol
        return max(1, self.on_station // 2) if given is None else given

    def airframe_of(self, vehicle: Vehicle) -> Airframe:
        """A vehicle that names none has the file's only one, or else the defaults."""
        if vehicle.airframe is not None:
            return self.airframes[vehicle.airframe]
        return next(iter(self.airframes.values()), None) or Airframe()

    def index_of(self, name: str) -> int:
        """The place of a vehicle in the file, which is its agent number."""
        names = [vehicle.name for vehicle in self.vehicles]
        if name not in names:
            raise UserError(unknown_name("vehicle", name, names))
        return names.index(name)

    def require_mavlink(self, terrain: bool = False) -> None:
        """Name what the file lacks for flying through autopilots. Terrain can give the datum."""
        if self.datum_amsl_m is None and not terrain:
            raise UserError("fleet: datum_amsl_m, the ground's height above sea level, is needed")
        for vehicle in self.vehicles:
            if not vehicle.flies:
                raise UserError(f"fleet: {vehicle.name}: a ground robot needs the topics backend")
            for key in ("connection", "system_id", "autopilot"):
                if getattr(vehicle, key) is None:
                    raise UserError(f"fleet: {vehicle.name}: {key} is needed for MAVLink")


def load_fleet(path: Path) -> Fleet:
    """Read a fleet file. Key files are found relative to it."""
    data = read_yaml(path)
    check_version(data, FLEET_VERSION, path)
    fleet = validate(Fleet, data, str(path))
    vehicles = tuple(
        vehicle.model_copy(update={"signing_key_file": path.parent / user_path(key_file)})
        if (key_file := vehicle.signing_key_file)
        else vehicle
        for vehicle in fleet.vehicles
    )
    return fleet.model_copy(update={"vehicles": vehicles})
