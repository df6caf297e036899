"""Text in English, for the log, the commands and programs. The catalogue is read on first use."""

from msgspec.structs import replace

from settlewatch.domain.health import HealthReport
from settlewatch.domain.text import Text
lazy from settlewatch.i18n.catalogue import render


class TextError(Exception):
    """An error that can reach an alarm. `str` gives its English."""

    def __init__(self, text: str | Text) -> None:
        super().__init__(text)
        self.text = text

    def __str__(self) -> str:
        return in_english(self.text)


def in_english(text: str | Text) -> str:
    return render(text, "en")


def with_details(report: HealthReport) -> HealthReport:
    """Return the report as it leaves the process, with each fault's `detail` filled in."""
    faults = tuple(replace(fault, detail=in_english(fault.wording)) for fault in report.faults)
    return replace(report, faults=faults)


def message_of(error: BaseException) -> str | Text:
    return error.text if isinstance(error, TextError) else str(error)


def error_text(error: BaseException) -> Text:
    """Return the class and the message of an error that nobody expected."""
    return Text.of("detail.error", kind=type(error).__name__, message=message_of(error))
