"""Units as files state them, and their conversion to those of the channels."""

import re
import unicodedata

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.instruments import CHANNELS
from settlewatch.instruments.units import TANGENTS, UNITS, converter


def _key(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°").replace("˚", "°")).casefold()
    return re.sub(r"[ _()\[\]]", "", text).replace("per", "/")


def _spellings[T](table: dict[str, T]) -> dict[str, T]:
    return {word: value for words, value in table.items() for word in words.split("|")}


_CHANNEL_UNITS = {channel.unit for channel in CHANNELS.values()}
# The name in instruments/units.py of each spelling. A column headed "sin" is not converted.
_NAMES = {_key(unit): unit for unit in (*UNITS, *_CHANNEL_UNITS) if unit != "sin"} | _spellings(
    {
        "millimeter|millimeters|millimetre|millimetres|毫米": "mm",
        "centimeter|centimeters|centimetre|centimetres|厘米": "cm",
        "meter|meters|metre|metres|米": "m",
        "μm|micron|microns|微米": "um",
        "in.|inch|inches": "in",
        "foot|feet": "ft",
        "°|degree|degrees|度": "deg",
        "radian|radians|弧度": "rad",
        "milliradians": "mrad",
        "μrad|microrad|microradian|microradians": "urad",
        "′": "arcmin",
        'arcseconds|′′|"|角秒': "arcsec",
        "‰": "mm/m",
        "c|degc|degreesc|celsius|摄氏度": "°C",
        "°f|degf|degreesf|fahrenheit": "F",
        "kelvin": "K",
    }
)
_TIME_MS = _spellings(
    {
        "ms|msec|milliseconds": 1,
        "s|sec|secs|second|seconds|秒": 1000,
        "min|mins|minute|minutes|分钟": 60_000,
        "h|hr|hrs|hour|hours|小时": 3_600_000,
        "d|day|days|天": 86_400_000,
        "week|weeks|周": 604_800_000,
    }
)
# Known, so that they are never taken for millimetres.
_OTHER = (
    "v|mv|volt|volts|ma|hz|khz|digit|digits|dg|ohm|ohms|ω|gpa|psi|ksi|n|kn|"
    "kip|kips|kg|t|g|gal|με|ue|microstrain|db|dbm|ppm|%rh|counts|mmh2o|cmh2o|mh2o|ts|rn|-|sin"
)
_RATE = re.compile(r"(?:[mcμu]?m|in|ft|°|deg)/[a-z天]+\^?2?")
_BRACKETS = re.compile(r"[(\[（【]([^()\[\]（）【】]*)[)\]）】]")
_AFTER_COMMA = re.compile(r", *([^,(]+?) *(?=\(|$)")
_SUFFIX = re.compile(
    r"[_ /]((?:mm[_ ]per[_ ]|mm/)[a-z]+|[^_ /]+)$|(?<=[\u4e00-\u9fff])(mm|cm|m)$", re.I
)
_BARE_SUFFIXES = {
    *("mm", "cm", "m", "ft", "deg", "rad", "mrad", "urad", "μm", "um", "kpa", "hz"),
    *(_key(unit) for unit in _CHANNEL_UNITS if len(unit) > 1),
}
_KNOWN = {*_NAMES, *_TIME_MS, *_OTHER.split("|")}


def is_unit(text: str) -> bool:
    key = _key(text)
    return key in _KNOWN or bool(_RATE.fullmatch(key))


def split_unit(name: str) -> tuple[str, str | None]:
    """A column's name without its unit, and the unit: "Crack (mm)", "Temp, °F", "level_m"."""
    for match in [*reversed([*_BRACKETS.finditer(name)]), *_AFTER_COMMA.finditer(name)]:
        unit = re.sub(r"^(?:单位|units?) ?[:：] ?", "", match[1].strip(), flags=re.I)
        # "Gauge (C)" and "Gauge (N)" may as well be places.
        if is_unit(unit) and (unit not in tuple("CDFGHKNST") or _says_temperature(name)):
            return (name[: match.start()] + name[match.end() :]).strip(), unit
    if suffix := _SUFFIX.search(name):
        unit = suffix[1] or suffix[2]
        key = _key(unit)
        sure = key in _BARE_SUFFIXES or (len(key) > 2 and is_unit(key)) or key[:1] == "°"
        # "TILT_MIN" is a minimum, and "Gauge M" is not in metres.
        ambiguous = key in ("min", "sin", "bar") or (unit == "M" and not name.isupper())
        if (sure and not ambiguous) or (is_temperature(unit) and _says_temperature(name)):
            return name[: suffix.start()].strip(), unit
    return name, None


def _says_temperature(name: str) -> bool:
    return "temp" in name.lower() or "温" in name


def _name(unit: str) -> str:
    key = _key(unit)
    return _NAMES.get(key, key)


def same_unit(one: str, other: str) -> bool:
    return _name(one) == _name(other)


def is_temperature(unit: str | None) -> bool:
    return unit is not None and converter(_name(unit), "°C") is not None


def duration_ms(unit: str) -> int | None:
    return _TIME_MS.get(_key(unit))


def convert(value: Floats, unit: str, target: str) -> Floats | None:
    """Return the values in `target`, a channel's unit, or None if `unit` measures something else.

    A leading minus, as in "-mm", reverses the sign.
    """
    key, target = _key(unit), _name(target)
    if key.startswith("-"):
        key, value = key[1:], 0.0 - value
    name = _NAMES.get(key)
    if name == target or (name, target) == ("deg", "°C"):  # plain "degrees"
        return value
    if name is None or (to_target := converter(name, target, np)) is None:
        return None
    return to_target(value) if name in TANGENTS else _rounded(to_target(value))


def converts(unit: str, target: str) -> bool:
    return convert(np.empty(0), unit, target) is not None


def _rounded(value: Floats) -> Floats:
    """Round off the error of a conversion: 1.747 m is 1747 mm, not 1747.0000000000002."""
    return np.where(np.abs(value) < 1e6, np.round(np.clip(value, -1e6, 1e6), 10), value)


def fits_a_channel(unit: str) -> bool:
    return any(converts(unit, target) for target in _CHANNEL_UNITS)
