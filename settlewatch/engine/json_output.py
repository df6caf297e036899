"""Results as `--json` and MQTT give them: ISO times, and text in the site's language."""

from typing import Any

import msgspec

from settlewatch.config.site import Site
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.status import Status
from settlewatch.domain.times import iso
from settlewatch.i18n.events import event_message

type Document = dict[str, Any]


def event_document(site: Site, event: AlarmEvent) -> Document:
    document: Document = plain(site, event)
    del document["text"]
    return document | {"message": event_message(event, site.site.language)}


def alarm_documents(site: Site, alarm: Alarm) -> list[Document]:
    """An open alarm's events, each with what people have done about the alarm."""
    state = plain(site, alarm)
    done = {key: state[key] for key in ("acknowledged_by", "shelved_until", "needs_sign_off")}
    return [event_document(site, event) | done for event in alarm.events]


def structure_document(site: Site, status: Status) -> Document:
    assessment = plain(site, status.assessment)
    first = {"id": assessment.pop("structure")}
    first |= {key: assessment.pop(key) for key in ("grade", "trigger", "data")}
    return (
        first
        | assessment
        | {
            "forecasts": plain(site, status.outlooks),
            "grade_forecasts": plain(site, status.grade_outlooks),
            "track_record": plain(site, status.track_record),
        }
    )


def plain(site: Site, value: object) -> Any:
    """Built-in types, with each `x_ms` time turned into an ISO 8601 `x`."""
    zone = site.zone

    def convert(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return [convert(each) for each in item]
        if not isinstance(item, dict):
            return item
        return {
            key.removesuffix("_ms"): (
                iso(int(each), zone) if key.endswith("_ms") and each is not None else convert(each)
            )
            for key, each in item.items()
        }

    return convert(msgspec.to_builtins(value))
