"""Text as it is stored and sent: a catalogue's key with values, in no language."""

from msgspec import Struct

# A str is shown as it is, whoever wrote it. A tuple is a list of items.
type Value = str | int | Text | tuple[str | Text, ...]


class Text(Struct, frozen=True, omit_defaults=True):
    """A key such as "event.step", with a value for each placeholder. `i18n` puts it into words."""

    key: str = ""
    values: frozendict[str, Value] = frozendict()
    # Version 0.1 stored finished wording in place of a key. It is written back byte for byte,
    # because an issued report's fingerprint covers it.
    en: str | None = None
    zh: str | None = None

    @classmethod
    def of(cls, key: str, /, **values: Value) -> Text:
        return cls(key, frozendict(values))

    @property
    def finished(self) -> dict[str, str]:
        """The wording by language, of a text that has no key."""
        return {"en": self.en or "", "zh": self.zh or ""}
