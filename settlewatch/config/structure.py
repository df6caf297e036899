"""Structures, their points and their levelling circuits."""

from itertools import pairwise
from math import dist
from typing import Annotated, Any, Literal

from msgspec import Meta, field, structs

from settlewatch.config.base import Table, check_id, check_unique
from settlewatch.config.bus import Device
from settlewatch.config.limits import IN_STANDARDS, Conventions, Limits, Stage, check_moment
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.domain.times import DAY_MS, Duration
from settlewatch.instruments import INSTRUMENTS, Instrument
from settlewatch.instruments.settlement import SETTLEMENT

type Construction = Literal["masonry", "frame", "concrete", "steel", "infill", "flexible"]
type FluidName = Literal[
    "water", "ethylene-glycol-30", "ethylene-glycol-40", "ethylene-glycol-50", "propylene-glycol-40"
]
type HeadUnit = Literal["mm", "mm-water", "Pa", "kPa", "mbar", "bar"]
type Positive = Annotated[float, Meta(gt=0)]

MAIN_CIRCUIT = "main"
MIN_SPACING_M = 0.1


class Thermal(Table, frozen=True, kw_only=True):
    """A stated response to temperature, in place of the fitted one."""

    per_c: float | tuple[float, float]  # mm per °C; for tilt, mm/m along the building's x and y
    lag: Duration = Duration("0s")

    def __post_init__(self) -> None:
        if self.lag.ms > DAY_MS // 2:
            raise ValueError('lag is too long; give "12h" or less')


class Point(Table, frozen=True, kw_only=True):
    id: str
    kind: str
    reference: bool = False
    x_m: float | None = None
    y_m: float | None = None
    device: Device | None = None
    baseline: dict[str, float] = {}
    columns: dict[str, str] = {}
    invert: tuple[str, ...] = ()  # channels that count the other way
    unit: HeadUnit = "mm"  # what level_mm really holds
    circuit: str = MAIN_CIRCUIT
    tied_to: str | None = None  # the gauge of another circuit that this reference is fixed to
    mounting_deg: float = 0.0  # from the building's x axis to the sensor's, toward y
    thermal: Thermal | None = None
    transient: Annotated[float, Meta(ge=0)] | None = None  # the largest swing due to sun
    silent_after: Duration | None = None
    replaced: tuple[Any, ...] = ()
    limits: Limits | None = None

    def __post_init__(self) -> None:
        check_id(self.id)
        if self.kind not in INSTRUMENTS:
            kinds = ", ".join(map(repr, INSTRUMENTS))
            raise ValueError(f"kind: cannot be {self.kind!r}; use one of {kinds}")
        if (self.x_m is None) != (self.y_m is None):
            raise ValueError("only one of x_m and y_m is given; give both or neither")
        self._check_channels()
        self._check_keys_of_kind()
        for moment in self.replaced:
            check_moment(moment, "replaced")
        if self.silent_after and self.silent_after.ms < 1000:
            raise ValueError('silent_after is too short; give "1s" or more')

    def _check_channels(self) -> None:
        own = self.instrument.channel_names
        for key, known in (
            ("baseline", (*own, TEMPERATURE)),
            ("columns", (*own, TEMPERATURE)),
            ("invert", own),
        ):
            for channel in getattr(self, key):
                if channel not in known:
                    raise ValueError(
                        f"{key} names {channel!r}, which a {self.kind} point does not have; "
                        f"use {', '.join(known)}"
                    )
        if 0 < sum(channel in self.baseline for channel in own) < len(own):
            raise ValueError(f"baseline has only one axis; give {' and '.join(own)}")

    def _check_keys_of_kind(self) -> None:
        for key, kinds in _KINDS_BY_KEY.items():
            if self.kind not in kinds and getattr(self, key) != _DEFAULTS[key]:
                raise ValueError(
                    f"{key} is only for {' or '.join(kinds)} points; remove it, or change kind"
                )
        if self.tied_to and not self.reference:
            raise ValueError("tied_to is only for a reference; add reference = true")
        per_c = self.thermal.per_c if self.thermal else 0
        if per_c != 0 and isinstance(per_c, tuple) != bool(self.instrument.quantity.components):
            raise ValueError("give thermal.per_c as [x, y] for a tilt point, else as one number")

    @property
    def instrument(self) -> Instrument:
        return INSTRUMENTS[self.kind]

    @property
    def settles(self) -> bool:
        """Whether it gives a settlement, and so can lie on a wall."""
        return self.instrument.quantity is SETTLEMENT

    @property
    def position_m(self) -> tuple[float, float] | None:
        return None if self.x_m is None or self.y_m is None else (self.x_m, self.y_m)


_DEFAULTS = {key.name: key.default for key in structs.fields(Point)}
_KINDS_BY_KEY = {
    key: [kind for kind, each in INSTRUMENTS.items() if key in each.point_keys]
    for instrument in INSTRUMENTS.values()
    for key in instrument.point_keys
}


class Circuit(Table, frozen=True, kw_only=True):
    id: str = MAIN_CIRCUIT
    fluid: FluidName | None = None
    max_loss_mm: Positive = 100.0  # how far the liquid may fall before it needs a refill


class Structure(Table, frozen=True, kw_only=True):
    id: str
    name: str | None = None
    storeys: Annotated[int, Meta(ge=1, le=200)] | None = None
    height_m: Annotated[float, Meta(gt=0, le=1000)] | None = None
    construction: Construction = "masonry"
    compressibility: Literal["low", "medium", "high"] = "medium"
    works: bool = False
    initial_tilt_mm_per_m: tuple[float, float] | None = None
    walls: tuple[tuple[str, ...], ...] = ()
    criteria: Literal["standard", "strict"] = "standard"
    limits: Limits | None = None
    conventions: Conventions = field(default_factory=Conventions)
    stages: tuple[Stage, ...] = field(default=(), name="stage")
    circuits: tuple[Circuit, ...] = field(default=(), name="circuit")
    points: tuple[Point, ...] = field(default=(), name="point")

    def __post_init__(self) -> None:
        check_id(self.id)
        check_unique((point.id for point in self.points), "point id")
        check_unique((circuit.id for circuit in self.circuits), "circuit id")
        points = {point.id: point for point in self.points}
        for wall in self.walls:
            _check_wall(wall, points)
        for stage in self.stages:
            _check_known(stage.points, points, "a stage")
        self._check_circuits(points)
        for point in self.points:
            self._check_limited(point)

    def circuit(self, circuit_id: str) -> Circuit:
        return next((c for c in self.circuits if c.id == circuit_id), Circuit(id=circuit_id))

    def _check_limited(self, point: Point) -> None:
        """A point that has no limits would be called safe whatever it read."""
        key = point.instrument.quantity.criterion
        if key in IN_STANDARDS:
            return
        staged = (s.limits for s in self.stages if not s.points or point.id in s.points)
        if not any(getattr(limits, key, None) for limits in (self.limits, point.limits, *staged)):
            raise ValueError(
                f"no standard limits point {point.id!r}; add limits.{key} = {{ red = ... }} "
                'to it or to the structure, or red = "off" to record it without judging it'
            )

    def _check_circuits(self, points: dict[str, Point]) -> None:
        gauges = [point for point in self.points if point.instrument.hydrostatic]
        for circuit in self.circuits:
            if all(gauge.circuit != circuit.id for gauge in gauges):
                raise ValueError(
                    f"circuit {circuit.id!r} has no gauge; give its points circuit = {circuit.id!r}"
                )
        for gauge in gauges:
            if gauge.unit != "mm" and not self.circuit(gauge.circuit).fluid:
                raise ValueError(
                    f"point {gauge.id!r} reads {gauge.unit}, which needs the liquid's density; "
                    f"add [[structure.circuit]] with id = {gauge.circuit!r} and its fluid"
                )
        _check_chain(gauges, points)


def _check_known(names: tuple[str, ...], points: dict[str, Point], where: str) -> None:
    for name in names:
        if name not in points:
            raise ValueError(
                f"{where} names the point {name!r}, which this structure does not have; "
                f"use {', '.join(list(points)[:20]) or 'a [[structure.point]] table to add it'}"
            )


def _check_wall(wall: tuple[str, ...], points: dict[str, Point]) -> None:
    _check_known(wall, points, "walls")
    if len(wall) < 2:
        raise ValueError(f"walls: {list(wall)} is too short; give at least two points")
    for name in wall:
        if not points[name].settles:
            raise ValueError(
                f"walls: {name!r} is a {points[name].kind} point; use level or settlement points"
            )
    for first, second in pairwise(points[name] for name in wall):
        here, there = first.position_m, second.position_m
        if here and there and dist(here, there) < MIN_SPACING_M:
            raise ValueError(
                f"walls: {first.id!r} and {second.id!r} are at the same place; "
                "correct their x_m and y_m"
            )


def _check_chain(gauges: list[Point], points: dict[str, Point]) -> None:
    upstream: dict[str, str] = {}
    for gauge in gauges:
        if not gauge.tied_to:
            continue
        _check_known((gauge.tied_to,), points, f"tied_to of {gauge.id!r}")
        partner = points[gauge.tied_to]
        if not partner.instrument.hydrostatic or partner.reference:
            raise ValueError(f"tied_to of {gauge.id!r} must name a level gauge, not a reference")
        if sum(other.reference and other.circuit == gauge.circuit for other in gauges) > 1:
            raise ValueError(f"circuit {gauge.circuit!r} is tied to another; give it one reference")
        upstream[gauge.circuit] = partner.circuit
    for start in upstream:
        circuit: str | None = start
        for _ in range(len(upstream) + 1):
            circuit = upstream.get(circuit or "")
        if circuit:
            raise ValueError(
                f"circuit {start!r} is tied in a ring; tie each to one nearer the true reference"
            )
