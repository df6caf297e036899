"""Assessments, outlooks and entries made to order, and a building to feed them to."""

import sqlite3
from itertools import count

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.alerts.queue import MessageQueue
from settlewatch.alerts.routes import routes_of
from settlewatch.config.load import convert
from settlewatch.config.site import Site
from settlewatch.domain.assessment import Assessment, Finding, InstrumentFault, Limit, PointState
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook, TimeToLimit
from settlewatch.domain.times import HOUR_MS, MINUTE_MS

START_MS = 1_798_761_600_000  # 2027-01-01T00:00Z
INTERVAL_MS = 30 * MINUTE_MS

GRADE_2 = Limit(criterion="settlement", value=10.0, grade=2)
AMBER = Limit(criterion="settlement", value=14.0, trigger="amber")
GRADE_3 = Limit(criterion="settlement", value=50.0, grade=3)

_ids = count()


def site_with(*notify, structures=("house",), language="en", timezone="UTC", **tables):
    point = {"id": "A3", "kind": "settlement"}
    return convert(
        {
            "site": {"id": "lane-7", "language": language, "timezone": timezone},
            "structure": [{"id": id, "point": [point]} for id in structures],
            "notify": list(notify),
        }
        | tables,
        Site,
        "site.toml",
    )


def silent(point="A3"):
    return InstrumentFault(cause="silent", subject=point, points=(point,), since_ms=START_MS)


def assessment(time_ms, grade=1, trigger="green", *, mm=None, faults=(), reading_ms=None):
    """With `reading_ms`, nothing has been read since then."""
    mm = {"A3": 12.0 if grade > 1 or trigger in ("amber", "red") else 0.0, "A4": 0.0} | (mm or {})
    moved = tuple(point for point, value in mm.items() if value >= 10)
    read_ms = reading_ms or time_ms
    failed = {point for fault in faults for point in fault.points}
    finding = Finding(
        criterion="settlement",
        points=(max(mm, key=mm.get),),
        value=max(mm.values()),
        limit={3: 50.0}.get(grade, 10.0),
        unit="mm",
        grade=grade,
        trigger=trigger,
        source="Rankin",
    )
    return Assessment(
        structure="house",
        time_ms=time_ms,
        reading_ms=read_ms,
        fresh_until_ms=read_ms + 3 * HOUR_MS,
        grade=grade,
        trigger=trigger,
        data="unknown" if trigger == "unknown" else "degraded" if faults else "good",
        governing=finding,
        findings=(finding,),
        not_evaluated={},
        moved=moved,
        points=tuple(
            PointState(
                id=point,
                time_ms=read_ms,
                values={"settlement_mm": value},
                quality="silent" if point in failed else "ok",
                grade=grade,
                trigger=trigger,
            )
            for point, value in mm.items()
        ),
        faults=tuple(faults),
    )


def outlook(origin_ms, days, *, point="A3", limit=GRADE_2, confident=None):
    to_limit = TimeToLimit(
        limit=limit,
        days=days,
        earliest_days=days and days - 4,
        latest_days=days and days + 5,
        confident=days is not None and days <= 25 if confident is None else confident,
    )
    return Outlook(
        point=point,
        quantity="settlement_mm",
        origin_ms=origin_ms,
        origin_value=7.5,
        model="bls",
        steps=(),
        to_limits=(to_limit,),
    )


class House:
    """A machine that is saved and loaded at every turn, with a queue behind it."""

    def __init__(self, site=None, id="house", name=None, db=None):
        self.site = site or site_with()
        self.id, self.name = id, name
        self.now_ms = START_MS
        self.db = db or sqlite3.connect(":memory:", isolation_level=None)
        self.machine = AlarmMachine(id, name)
        self.queue = MessageQueue(self.site, self.db)
        self.events = []
        self.summaries = []

    @property
    def alarm(self):
        (alarm,) = self.machine.open
        return alarm

    def passed(self, events):
        self.machine = AlarmMachine(self.id, self.name, self.machine.save(), self.site.alarms)
        self.events += events
        self.queue.announce(self.id, events, self.machine.open, self.now_ms)
        self.queue.follow_up(self.machine.open, self.now_ms, self.summaries)
        return [event.event for event in events]

    def reads(self, grade=1, trigger="green", *, hours=0.5, every_ms=INTERVAL_MS, **options):
        """The names of the events that these readings bring."""
        names = []
        for _ in range(round(hours * HOUR_MS / every_ms)):
            self.now_ms += every_ms
            made = assessment(self.now_ms, grade, trigger, **options)
            names += self.passed(self.machine.assessed(made))
        return names

    def entry(self, action, **fields):
        return Entry(
            **{
                "id": str(next(_ids)),
                "time_ms": self.now_ms,
                "recorded_ms": self.now_ms,
                "structure": self.id,
                "action": action,
                "author": "engineer",
                "comment": "on my way",
                "alarm": self.machine.open[0].id,
            }
            | fields
        )

    def answers(self, action, **fields):
        return self.passed(self.machine.act(self.entry(action, **fields)))

    def told(self, number=0):
        """The new messages for one [[notify]] table, as (title, body), taken as sent."""
        rows = self.db.execute(
            "UPDATE message SET sent_ms = ? WHERE channel = ? AND sent_ms IS NULL"
            " RETURNING id, title, body",
            (self.now_ms, routes_of(self.site)[number].channel),
        )
        return [(title.removeprefix("[Settlewatch] "), body) for _, title, body in sorted(rows)]

    def states(self, number=0):
        return [title.partition(":")[0] for title, _ in self.told(number)]
