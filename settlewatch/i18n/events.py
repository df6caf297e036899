"""An alarm event in words."""

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Language
from settlewatch.i18n.catalogue import render


def event_message(event: AlarmEvent, language: Language) -> str:
    return render(event.text, language)
