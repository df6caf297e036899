"""All that an assessor remembers."""

import msgspec
from msgspec import Struct, field

from settlewatch.assess.circuit import CircuitState
from settlewatch.assess.sensor import Sensor
from settlewatch.criteria.grading import SAFE
from settlewatch.criteria.inspections import Inspections
from settlewatch.domain.assessment import Finding, InstrumentFault, PointState, Rank
from settlewatch.domain.errors import SettlewatchError

STATE_VERSION = 2


class Verdict(Struct):
    """The last judgement, which stands until the next reading or journal entry."""

    rank: Rank | None = None
    findings: tuple[Finding, ...] = ()
    not_evaluated: dict[str, str] = {}
    moved: tuple[str, ...] = ()
    points: tuple[PointState, ...] = ()
    faults: tuple[InstrumentFault, ...] = ()
    values: dict[str, float] = {}
    awaits_survey: bool = False  # a survey shows a large step that awaits its re-read


class State(Struct):
    format: int = STATE_VERSION
    sensors: dict[str, Sensor] = {}
    circuits: dict[str, CircuitState] = {}
    inspections: Inspections = field(default_factory=Inspections)
    verdict: Verdict = field(default_factory=Verdict)
    reached: dict[str, Rank] = {}
    latched: Finding | None = None
    rank_when_seen: Rank = SAFE  # before the data became unknown
    first_ms: int | None = None
    time_ms: int | None = None
    reading_ms: int | None = None
    works: bool = False
    works_ended_ms: int | None = None
    changes_done: int = 0  # of the site file's dated changes


class _Header(Struct):
    format: int


_DECODER = msgspec.msgpack.Decoder(State)


def dump(state: State) -> bytes:
    return msgspec.msgpack.encode(state)


def load(data: bytes) -> State:
    try:
        if msgspec.msgpack.decode(data, type=_Header).format == STATE_VERSION:
            return _DECODER.decode(data)
        problem = "was saved by another version of Settlewatch"
    except msgspec.DecodeError:
        problem = "is damaged"
    raise SettlewatchError(f"A saved assessment {problem}. It must be rebuilt from the readings.")
