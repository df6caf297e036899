"""Store what is good in a batch of messages, set the rest aside, and make out the receipts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from settlewatch.config.site import Site
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.text import Text
from settlewatch.domain.times import now_ms
from settlewatch.ingest.faults import Fault
from settlewatch.ingest.spool import rejected
from settlewatch.ingest.spool.spool_file import SpoolFile
from settlewatch.ingest.validation import MessageId, Rejection, Validator
from settlewatch.ingest.wire import Receipt, encode_message
from settlewatch.store.base import Refusal, Store
from settlewatch.store.schema import Field

type Validated = tuple[str, MessageId, list[Sweep], list[Rejection]]  # the first is the sender


class Intake:
    def __init__(self, site: Site, store: Store, health: Health) -> None:
        self.validator = Validator(site)
        self._store, self._health = store, health
        self._max_bytes = site.mqtt.max_message_mb * 1e6 if site.mqtt else float("inf")
        self._rejected = SpoolFile(rejected.rejected_file(site.data_dir), "set-aside", health)
        self._refusing = Fault(health, "store-refuses", hold_s=3600)

    def take(self, messages: Iterable[tuple[str, bytes]]) -> dict[str, Receipt]:
        """(sender, payload) in; receipts by sender out. After a StoreError, offer them again."""
        time_ms, validate = now_ms(), self.validator.validate
        validated = [
            (sender, *validate(sender, text, time_ms, self._max_bytes)) for sender, text in messages
        ]
        self._write(validated)
        set_aside = [
            (sender, part.kind, part.reason, part.payload)
            for sender, _, _, parts in validated
            for part in parts
        ]
        kept = not set_aside or self._set_aside(set_aside)
        receipts: dict[str, Receipt] = defaultdict(lambda: Receipt([], {}))
        for sender, id, _, parts in validated:
            if id is not None and (kept or not parts):
                receipts[sender].ids.append(id)
                if parts:
                    receipts[sender].set_aside[str(id)] = len(parts)
        return receipts

    def feed(self, entries: list[rejected.Rejected]) -> int:
        """Try set-aside messages again, whatever their size. Returns the sweeps now stored."""
        validated = [
            (e.sender, *self.validator.validate(e.sender, e.payload, now_ms())) for e in entries
        ]
        self._write(validated)
        changed = [
            (entry, parts)
            for entry, (_, _, _, parts) in zip(entries, validated, strict=True)
            if [(part.kind, part.payload) for part in parts] != [(entry.kind, entry.payload)]
        ]
        left = [(e.sender, p.kind, p.reason, p.payload) for e, parts in changed for p in parts]
        with self._rejected.file.writing() as db:
            rejected.replace(db, [entry for entry, _ in changed], left)
        refused = sum(part.kind == "refused" for *_, parts in validated for part in parts)
        return max(0, sum(len(sweeps) for _, _, sweeps, _ in validated) - refused)

    def _write(self, validated: list[Validated]) -> None:
        """Write the sweeps. What the store refuses joins the rejections of its message."""
        sweeps = [sweep for _, _, some, _ in validated for sweep in some]
        if refusals := self._store.write(sweeps) if sweeps else []:
            _attribute(refusals, validated)
            self._refusing.fail(Text.of("detail.readings_refused", reason=refusals[0].reason))
        self._health.count(Field.SWEEPS_STORED, len(sweeps))

    def _set_aside(self, rejections: Sequence[rejected.NewRejection]) -> bool:
        self._health.count("set_aside", len(rejections))
        if self._rejected.write(lambda db: rejected.add(db, rejections)) is None:
            return False
        self._rejected.usable()
        return True

    def upkeep(self) -> None:
        self._refusing.clear()
        self._rejected.read(lambda db: None)  # lets a fault about damage expire

    def close(self) -> None:
        self._rejected.file.close()


def _attribute(refusals: list[Refusal], validated: list[Validated]) -> None:
    owners = defaultdict(list)
    for _, _, sweeps, rejections in validated:
        for sweep in sweeps:
            owners[sweep.structure, sweep.time_ms].append((sweep, rejections))
    for refusal in refusals:
        part = refusal.sweep
        candidates = owners[part.structure, part.time_ms]
        rejections = next(
            (found for sweep, found in candidates if part.points.items() <= sweep.points.items()),
            candidates[0][1],
        )
        rejections.append(Rejection("refused", refusal.reason, encode_message([part])))
