"""The distributions of a model's inputs: stated in a file, or recognised in a sample."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from scipy.special import ndtr, ndtri

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import InputError
from settlewatch.offline.tables import naming, plain
lazy from settlewatch.recorded.tables.loading import read_table

type Family = Literal["uniform", "normal", "lognormal", "loguniform", "empirical"]
_FITTED: tuple[Family, ...] = ("uniform", "normal", "lognormal", "loguniform")
_KEYS = {
    **dict.fromkeys(("low", "lower", "min", "minimum"), "low"),
    **dict.fromkeys(("high", "upper", "max", "maximum"), "high"),
    **dict.fromkeys(("sd", "std", "stdev", "standarddeviation"), "sd"),
    **dict.fromkeys(("distribution", "dist", "type"), "distribution"),
    **dict.fromkeys(("cov", "cv"), "cov"),
    "mean": "mean",
}
_STRATIFIED = 0.008  # A misfit far below that of any random sample.
_REMARKS = ("unit", "units", "description", "note", "notes", "comment", "source")


class Distribution(msgspec.Struct, frozen=True):
    """`centre` and `spread` are the mean and standard deviation, or the midpoint and half-width;
    for the two logarithmic families they are those of the logarithm.
    """

    family: Family
    centre: float
    spread: float

    @property
    def bounded(self) -> bool:
        return self.family.endswith("uniform")

    def quantile(self, share: Floats) -> Floats:
        values = self.centre + self.spread * (2 * share - 1 if self.bounded else ndtri(share))
        return np.exp(values) if self.family.startswith("log") else values

    def standard(self, values: Floats) -> Floats:
        """Values on the scale of a standard normal, or of a uniform on -1..1."""
        values = np.log(values) if self.family.startswith("log") else values
        return (values - self.centre) / self.spread

    def cdf(self, values: Floats) -> Floats:
        standard = self.standard(values)
        return np.clip((standard + 1) / 2, 0, 1) if self.bounded else ndtr(standard)

    def __str__(self) -> str:
        if self.bounded:
            return "{} {:.4g} to {:.4g}".format(self.family, *self.quantile(np.array([0.0, 1.0])))
        mean, sd = self.centre, self.spread
        if self.family == "lognormal":
            mean = np.exp(self.centre + self.spread**2 / 2)
            sd = mean * np.sqrt(np.expm1(self.spread**2))
        return f"{self.family}, mean {mean:.4g}, sd {sd:.3g}"


type Inputs = dict[str, Distribution]


def uniform(low: float, high: float) -> Distribution:
    if not low < high:
        raise InputError("low must be less than high.")
    return Distribution("uniform", (low + high) / 2, (high - low) / 2)


def loguniform(low: float, high: float) -> Distribution:
    if not 0 < low < high:
        raise InputError("low must be positive, and less than high.")
    return Distribution("loguniform", float(np.log(low * high) / 2), float(np.log(high / low) / 2))


def normal(mean: float, sd: float) -> Distribution:
    if not sd > 0:
        raise InputError("sd (or cov times the mean) must be positive.")
    return Distribution("normal", mean, sd)


def lognormal(mean: float, sd: float) -> Distribution:
    """The mean and standard deviation are the input's own, not its logarithm's."""
    if not (mean > 0 and sd > 0):
        raise InputError("mean and sd must be positive; they are the input's, not its logarithm's.")
    variance = float(np.log1p((sd / mean) ** 2))
    return Distribution("lognormal", float(np.log(mean)) - variance / 2, variance**0.5)


def read_inputs(path: Path) -> Inputs:
    """TOML or JSON with a table for each input, or any other table with a row for each."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file of inputs.")
    entries = _read_entries(path)
    if not entries:
        raise InputError(f"{path}: no inputs are stated.")
    inputs = {}
    for name, entry in entries.items():
        with naming(f"{path}, input {name!r}"):
            inputs[name] = _stated(entry)
    return inputs


def _read_entries(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".toml", ".json"):
        parse = tomllib.loads if path.suffix.lower() == ".toml" else msgspec.json.decode
        try:
            document = parse(path.read_text("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: cannot be read: {error}.") from None
        if not isinstance(document, dict):
            raise InputError(f"{path}: expected a table for each input, under its name.")
        return document
    table = read_table(path)
    rows = [(str(row.iloc[0]), row.iloc[1:].dropna().to_dict()) for _, row in table.iterrows()]
    if len(dict(rows)) < len(rows):
        raise InputError(f"{path}: the first column must name each input once.")
    return dict(rows)


def _stated(entry: Any) -> Distribution:
    remedy = "Give distribution and either low and high, or mean and sd (or cov)."
    if not isinstance(entry, dict):
        raise InputError(remedy)
    given = {_KEYS.get(plain(k), str(k)): v for k, v in entry.items() if plain(k) not in _REMARKS}
    family = plain(given.pop("distribution", "uniform" if "low" in given else "normal"))
    if family not in _FITTED:
        raise InputError(f"The distribution must be one of {', '.join(_FITTED)}, not {family!r}.")
    if not all(isinstance(value, int | float) and np.isfinite(value) for value in given.values()):
        raise InputError(f"Each value must be a number. {remedy}")
    if set(given) == {"mean", "cov"}:
        given = {"mean": given["mean"], "sd": abs(given["mean"]) * given["cov"]}
    if set(given) != ({"low", "high"} if family.endswith("uniform") else {"mean", "sd"}):
        raise InputError(f"Found {', '.join(given) or 'no values'} for a {family} input. {remedy}")
    makers: dict[str, Any] = {f.__name__: f for f in (uniform, loguniform, normal, lognormal)}
    return makers[family](**given)


def recognise(values: Floats) -> Distribution:
    """Return the distribution that fits the sample, or an empirical one if no family does."""
    ordered = np.sort(values)
    sample = Distribution("empirical", float(values.mean()), float(values.std()))
    levels = len(np.unique(values))
    if levels <= 8 or levels <= min(20, len(values) / 3):
        return sample
    families = _FITTED if ordered[0] > 0 else _FITTED[:2]
    # A Sobol or Latin hypercube design lies on its family's probability plot, which then gives
    # its parameters far more closely than moments or extremes do.
    fits = [_by_probability_plot(family, ordered) for family in families]
    plotted = min(fits, key=lambda each: misfit(each, ordered))
    if misfit(plotted, ordered) < _STRATIFIED:
        return plotted
    fits = [_by_likelihood(family, ordered) for family in families]
    best = max(fits, key=lambda each: _log_likelihood(each, ordered))
    # The 1 % points of the Cramer-von Mises test, with and without a fitted mean and spread.
    return best if misfit(best, ordered) < (0.74 if best.bounded else 0.18) else sample


def refitted(distribution: Distribution, values: Floats, rows: Indices) -> Distribution:
    """Refit the parameters to some rows of a random sample, to show how unsure they are."""
    if distribution.family == "empirical" or misfit(distribution, np.sort(values)) < _STRATIFIED:
        return distribution
    if np.ptp(values[rows]) == 0:
        return distribution
    return _by_likelihood(distribution.family, np.sort(values[rows]))


def misfit(distribution: Distribution, ordered: Floats) -> float:
    """The Cramer-von Mises distance of a sorted sample: about 1/6 for a random one."""
    return float(((distribution.cdf(ordered) - _positions(len(ordered))) ** 2).sum())


def _positions(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _by_probability_plot(family: Family, ordered: Floats) -> Distribution:
    unit = Distribution(family, 0, 1)
    expected = unit.standard(unit.quantile(_positions(len(ordered))))
    weights = None if unit.bounded else np.exp(-(expected**2) / 2)
    spread, centre = np.polyfit(expected, unit.standard(ordered), 1, w=weights)
    return Distribution(family, float(centre), float(spread))


def _by_likelihood(family: Family, ordered: Floats) -> Distribution:
    unit = Distribution(family, 0, 1)
    values = unit.standard(ordered)
    if not unit.bounded:
        return Distribution(family, float(values.mean()), float(values.std(ddof=1)))
    widening = (len(values) + 1) / (len(values) - 1)
    half_width = float(np.ptp(values)) / 2 * widening
    return Distribution(family, float(values[0] + values[-1]) / 2, half_width)


def _log_likelihood(distribution: Distribution, values: Floats) -> float:
    """Return the log-likelihood, less a penalty for the rarer families."""
    if distribution.bounded:
        each = -np.log(2 * distribution.spread)
    else:
        each = -np.log(distribution.spread * np.sqrt(2 * np.pi)) - 0.5
    if distribution.family.startswith("log"):
        return float(len(values) * each - np.log(values).sum() - (3 if distribution.bounded else 1))
    return float(len(values) * each)
