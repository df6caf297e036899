"""Drills: a record played into the broker, under a site id that no real site can have."""

import heapq
import re
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from msgspec import structs

from settlewatch.config.site import DRILL_MARK, Site
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import now_ms
from settlewatch.ingest.mqtt.publisher import Publisher
from settlewatch.ingest.wire import encode_message
lazy from settlewatch.engine.sources import Source

_LONGEST_PAUSE_S = 10.0  # longer would look like silence
_SHORTEST_PAUSE_S = 0.002


def drill_site(site: Site, name: str) -> Site:
    """A copy with its own topics, tags, folder and port, which polls nothing and says DRILL."""
    if not site.mqtt:
        raise InputError(f"A drill needs a broker. Add [mqtt] to the file of site {site.id!r}.")
    if not re.fullmatch(r"\w{1,16}", name):
        raise InputError(f"--drill: {name!r} cannot be used. Give up to 16 letters or digits.")
    structures = tuple(
        structs.replace(
            structure,
            name=f"DRILL {structure.name or structure.id}",
            points=tuple(structs.replace(point, device=None) for point in structure.points),
        )
        for structure in site.structures
    )
    table = structs.replace(
        site.site,
        id=f"{site.id[:40]}{DRILL_MARK}{name}",
        name=f"DRILL {site.site.name or site.id}",
        data_dir=str(site.data_dir / "drills" / name),
    )
    return structs.replace(
        site,
        site=table,
        structures=structures,
        buses=(),
        reports=(),
        mqtt=structs.replace(site.mqtt, senders={}),
        web=structs.replace(site.web, listen="127.0.0.1:0", url=None),
        # The real site's watchdog must hear from the real site alone.
        alarms=structs.replace(site.alarms, heartbeat_url=None),
    )


def sweeps_to_play(
    site: Site, source: Source, start_ms: int | None, end_ms: int | None
) -> list[Iterator[Sweep]]:
    """Return each building's sweeps in the period."""
    return [
        dropwhile(
            lambda sweep: start_ms is not None and sweep.time_ms < start_ms,
            source.sweeps(structure.id, end_ms),
        )
        for structure in site.structures
    ]


def play(
    drill: Site, records: Iterable[Iterable[Sweep]], speed: float, stop: threading.Event
) -> Iterator[Sweep]:
    """Send each sweep, stamped with the present time, and yield it."""
    with Publisher(drill, "replay") as publisher:
        if not publisher.wait_connected(10):
            raise SettlewatchError(publisher.problem)
        due_s, last_ms, stamp_ms = time.monotonic(), None, 0
        for sweep in heapq.merge(*records, key=lambda sweep: sweep.time_ms):
            if last_ms is not None:
                pause_s = (sweep.time_ms - last_ms) / 1000 / speed
                due_s += min(max(pause_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
            if stop.wait(max(due_s - time.monotonic(), 0)):
                return
            last_ms, stamp_ms = sweep.time_ms, max(now_ms(), stamp_ms + 1)
            message = encode_message([Sweep(sweep.structure, stamp_ms, sweep.points)])
            if not publisher.publish("sweeps/replay", message):
                raise SettlewatchError(f"The drill was cut short. {publisher.problem}")
            yield sweep
