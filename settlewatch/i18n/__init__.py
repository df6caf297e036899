"""One catalogue a language, and what puts keys and values into words."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

FOLDER = Path(__file__).parent
# Only the files' names: a gateway checks its site file against these, and reads no catalogue.
LANGUAGES = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))

# For input that msgspec checks.
if TYPE_CHECKING:
    KnownLanguage = str
else:
    KnownLanguage = Literal[LANGUAGES]
