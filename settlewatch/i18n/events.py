"""An alarm event in words."""

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Language


def event_message(event: AlarmEvent, language: Language) -> str:
    return event.text[language]
