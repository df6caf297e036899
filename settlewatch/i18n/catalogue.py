"""Read a language's catalogue, and put keys and values into its words."""

import tomllib
from collections.abc import Iterable
from functools import cache

from settlewatch.domain.assessment import Language
from settlewatch.domain.text import Text
from settlewatch.i18n import FOLDER

FALLBACK = "en"
_SENTENCE_ENDS = ".。!！?？"  # of any language, since a comment may be in any


def read_catalogue(language: Language) -> dict[str, str]:
    """Return one file's entries, keyed as "table.name"."""
    tables = tomllib.loads((FOLDER / f"{language}.toml").read_text(encoding="utf-8"))
    return {
        f"{table}.{name}": wording
        for table, entries in tables.items()
        for name, wording in entries.items()
    }


@cache
def catalogue(language: Language) -> dict[str, str]:
    """Return a language's entries, with English for those that it lacks."""
    own = read_catalogue(language)
    return own if language == FALLBACK else catalogue(FALLBACK) | own


def say(language: Language, key: str, /, **values: object) -> str:
    """Return the wording of a key that the code names. Values are finished words or numbers."""
    return catalogue(language)[key].format_map(values)


def name_of(language: Language, table: str, name: object) -> str:
    """Return the word for a name from the data, or the name itself if it has none."""
    return catalogue(language).get(f"{table}.{name}", str(name))


def render(text: str | Text, language: Language) -> str:
    """Return a Text in words. An unknown key or a missing value never stops an alarm."""
    if isinstance(text, str):
        return text
    if not text.key:
        return text.finished.get(language, text.finished[FALLBACK])
    wording = catalogue(language).get(text.key)
    if wording is not None:
        return wording.format_map(_Values(text, language)) if "{" in wording else wording
    name = text.key.split(".", 1)[-1]
    values = _Values(text, language)
    shown = listed(language, (format(values[key]) for key in text.values))
    return f"{shown}: {name}" if shown else name


def is_known_detail(text: Text, depth: int = 5) -> bool:
    """Whether a fault's text from another machine is sure to be shown and saved whole."""
    known = depth > 0 and text.key.startswith("detail.") and text.key in catalogue(FALLBACK)
    return known and all(
        isinstance(value, str) or (isinstance(value, Text) and is_known_detail(value, depth - 1))
        for value in text.values.values()
    )


def listed(language: Language, items: Iterable[str]) -> str:
    return catalogue(language)["language.list_separator"].join(items)


def sentences(language: Language, parts: Iterable[str]) -> str:
    """Join the parts that are not empty, with a full stop after each that lacks one."""
    words = catalogue(language)
    stop, space = words["language.full_stop"], words["language.sentence_separator"]
    return space.join(part if part[-1] in _SENTENCE_ENDS else part + stop for part in parts if part)


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


class _Values:
    """A Text's values in words, as `str.format_map` asks for them."""

    def __init__(self, text: Text, language: Language) -> None:
        self._values, self._language = text.values, language

    def __getitem__(self, name: str) -> object:
        value, language = self._values.get(name, "?"), self._language
        if isinstance(value, Text):
            return _Phrase(render(value, language))
        if isinstance(value, tuple):
            return _List([render(item, language) for item in value], language)
        return value


class _Phrase(str):
    def __format__(self, style: str) -> str:
        return upper_first(self) if style == "capitalised" else self


class _List:
    def __init__(self, items: list[str], language: Language) -> None:
        self._items, self._language = items, language

    def __format__(self, style: str) -> str:
        return (sentences if style == "sentences" else listed)(self._language, self._items)
