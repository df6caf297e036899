"""Units as files state them, and their conversion to those of the channels."""

import math
import re
import unicodedata
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray


def _spellings[T](table: dict[str, T]) -> dict[str, T]:
    return {word: value for words, value in table.items() for word in words.split("|")}


_LENGTH_MM = _spellings(
    {
        "mm|millimeter|millimeters|millimetre|millimetres|毫米": 1.0,
        "cm|centimeter|centimeters|centimetre|centimetres|厘米": 10.0,
        "m|meter|meters|metre|metres|米": 1000.0,
        "um|μm|micron|microns|微米": 0.001,
        "0.1mm": 0.1,
        "0.01mm": 0.01,
        "in|in.|inch|inches": 25.4,
        "ft|foot|feet": 304.8,
    }
)
_ANGLE_DEG = _spellings(
    {
        "deg|°|degree|degrees|度": 1.0,
        "rad|radian|radians|弧度": math.degrees(1),
        "mrad|milliradians": math.degrees(1e-3),
        "urad|μrad|microrad|microradian|microradians": math.degrees(1e-6),
        "mdeg": 1e-3,
        "arcmin|′": 1 / 60,
        'arcsec|arcseconds|′′|"|角秒': 1 / 3600,
        "gon": 0.9,
        "mgon": 0.9e-3,
    }
)
_SLOPE = _spellings({"mm/m|‰": 1e-3, "%": 1e-2})
# Scale, and the reading at 0 °C.
_TEMPERATURE = _spellings(
    {
        "°c|c|degc|degreesc|celsius|摄氏度": (1.0, 0.0),
        "°f|f|degf|degreesf|fahrenheit": (5 / 9, 32.0),
        "k|kelvin": (1.0, 273.15),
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
    "v|mv|volt|volts|ma|hz|khz|digit|digits|dg|ohm|ohms|ω|pa|hpa|kpa|mpa|gpa|bar|mbar|psi|ksi|n|kn|"
    "kip|kips|kg|t|g|gal|με|ue|microstrain|db|dbm|ppm|%rh|counts|mmh2o|cmh2o|mh2o|ts|rn|-|sin"
)
_RATE = re.compile(r"(?:[mcμu]?m|in|ft|°|deg)/[a-z天]+\^?2?")
_BRACKETS = re.compile(r"[(\[（【]([^()\[\]（）【】]*)[)\]）】]")
_AFTER_COMMA = re.compile(r", *([^,(]+?) *(?=\(|$)")
_SUFFIX = re.compile(
    r"[_ /]((?:mm[_ ]per[_ ]|mm/)[a-z]+|[^_ /]+)$|(?<=[\u4e00-\u9fff])(mm|cm|m)$", re.I
)
_BARE_SUFFIXES = ("mm", "cm", "m", "ft", "deg", "rad", "mrad", "urad", "μm", "um", "kpa", "hz")
_KNOWN = {*_LENGTH_MM, *_ANGLE_DEG, *_SLOPE, *_TEMPERATURE, *_TIME_MS, *_OTHER.split("|")}


def _key(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°").replace("˚", "°")).casefold()
    return re.sub(r"[ _()\[\]]", "", text).replace("per", "/")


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
        doubtful = key in ("min", "sin", "bar") or (unit == "M" and not name.isupper())
        if (sure and not doubtful) or (key in _TEMPERATURE and _says_temperature(name)):
            return name[: suffix.start()].strip(), unit
    return name, None


def _says_temperature(name: str) -> bool:
    return "temp" in name.lower() or "温" in name


def same_unit(one: str, other: str) -> bool:
    alike: tuple[Mapping[str, object], ...] = (_LENGTH_MM, _ANGLE_DEG, _TEMPERATURE)
    return _key(one) == _key(other) or any(t.get(_key(one), 0) == t.get(_key(other)) for t in alike)


def is_temperature(unit: str | None) -> bool:
    return unit is not None and _key(unit) in _TEMPERATURE


def duration_ms(unit: str) -> int | None:
    return _TIME_MS.get(_key(unit))


def channel_unit(channel: str) -> str:
    return {"c": "°C", "deg": "deg"}.get(channel.rpartition("_")[2], "mm")


def convert(value: NDArray[np.float64], unit: str, target: str) -> NDArray[np.float64] | None:
    """Values in "mm", "deg" or "°C"; None if `unit` measures something else.

    A leading minus, as in "-mm", turns the sign.
    """
    key = _key(unit)
    if key.startswith("-"):
        key, value = key[1:], 0.0 - value
    if target == "°C" and _ANGLE_DEG.get(key) == 1:  # plain "degrees"
        return value
    if target == "°C" and key in _TEMPERATURE:
        scale, zero = _TEMPERATURE[key]
        return value if key in ("c", "°c") else _tidy((value - zero) * scale)
    if target == "deg" and key in _SLOPE:
        return np.degrees(np.arctan(value * _SLOPE[key]))
    factor = {"mm": _LENGTH_MM, "deg": _ANGLE_DEG}.get(target, {}).get(key)
    if factor is None:
        return None
    return value if factor == 1 else _tidy(value * factor)


def _tidy(value: NDArray[np.float64]) -> NDArray[np.float64]:
    """1.747 m is 1747 mm, not 1747.0000000000002."""
    return np.where(np.abs(value) < 1e6, np.round(np.clip(value, -1e6, 1e6), 10), value)


def fits_a_channel(unit: str) -> bool:
    return any(convert(np.empty(0), unit, target) is not None for target in ("mm", "deg", "°C"))
