"""The seven ratios that describe a column, as a table gives them or from its design properties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import InputError
from settlewatch.offline.columns.strength import Sections, moment_strength_nmm, shear_strength_n
from settlewatch.offline.tables import (
    RowError,
    match,
    optional_numbers,
    plain,
    reject,
    require,
    texts,
)

MODES = ("flexure", "flexure-shear", "shear")
SHAPES = ("circular", "rectangular")
FOUR = ("a_over_D", "axial_ratio", "long_index", "trans_index")
SEVEN = (*FOUR, "Vp_over_Vn", "xi", "s_over_h0")

# A column without hoops has no finite xi or spacing; it takes those of the barest ones tested.
NO_HOOPS_XI = 10.0
NO_HOOPS_S_OVER_H0 = 1.3

_COMMON = (
    *("axial_kN", "shear_span_mm", "fc_MPa", "fy_long_MPa", "long_bar_dia_mm", "n_long_bars"),
    *("fy_trans_MPa", "trans_bar_dia_mm", "spacing_mm"),
)
_NEEDED = {
    "circular": ("diameter_mm", *_COMMON),
    "rectangular": ("width_mm", "depth_mm", *_COMMON, "n_shear_legs"),
}
# Wider than any real column, and narrow enough to catch metres, psi, newtons and percentages.
_PLAUSIBLE = {
    **dict.fromkeys(("diameter_mm", "width_mm", "depth_mm"), (50, 20_000)),
    **dict.fromkeys(("long_bar_dia_mm", "corner_bar_dia_mm"), (2, 100)),
    **dict.fromkeys(("cover_to_hoop_centre_mm", "cover_perp_mm", "cover_par_mm"), (0, 500)),
    **dict.fromkeys(("n_inter_bars_perp", "n_inter_bars_par", "n_shear_legs"), (0, 100)),
    "axial_kN": (-1e6, 1e7),
    "shear_span_mm": (50, 200_000),
    "fc_MPa": (3, 300),
    "fy_long_MPa": (100, 2500),
    "fy_trans_MPa": (0, 2500),
    "n_long_bars": (3, 1000),
    "trans_bar_dia_mm": (0, 60),
    "spacing_mm": (0, 5000),
    "a_over_D": (0.1, 100),
    "axial_ratio": (-1, 2),
    "long_index": (0.001, 10),
    "trans_index": (0, 100),
    "Vp_over_Vn": (0.001, 100),
    "xi": (0, 10_000),
    "s_over_h0": (0, 100),
}
_MODE_NAMES = {
    **dict.fromkeys(("flexure", "flexural", "f", "弯曲", "弯曲破坏"), 0),
    **dict.fromkeys(("flexureshear", "flexuralshear", "shearflexure", "fs", "弯剪", "弯剪破坏"), 1),
    **dict.fromkeys(("shear", "s", "剪切", "剪切破坏"), 2),
}

type Values = dict[str, Floats]


@dataclass(frozen=True)
class Columns:
    """The ratios of some columns, in the order of SEVEN; the last three may be NaN."""

    ratios: Floats
    circular: NDArray[np.bool_]
    shape_known: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.ratios)

    def __getitem__(self, rows: Indices | NDArray[np.bool_]) -> Columns:
        return Columns(self.ratios[rows], self.circular[rows], self.shape_known[rows])

    def ratio(self, name: str) -> Floats:
        return self.ratios[:, SEVEN.index(name)]

    def ranges(self) -> dict[str, tuple[float, float]]:
        known = {name: self.ratio(name)[np.isfinite(self.ratio(name))] for name in SEVEN}
        return {name: (float(v.min()), float(v.max())) for name, v in known.items() if len(v)}

    def without_detail(self) -> Columns:
        ratios = np.where(np.arange(len(SEVEN)) < len(FOUR), self.ratios, np.nan)
        return Columns(ratios, self.circular, self.shape_known)

    @property
    def described(self) -> NDArray[np.bool_]:
        """Which columns have the four ratios that any prediction needs."""
        return np.isfinite(self.ratios[:, : len(FOUR)].sum(axis=1))

    @property
    def detailed(self) -> NDArray[np.bool_]:
        return np.isfinite(self.ratios.sum(axis=1))


def read_columns(table: pd.DataFrame, shape: str | None = None) -> Columns:
    """Take the ratios that the table gives, and derive the others where its properties allow.

    `shape` is for rows that show none. Such rows are otherwise taken as circular.
    """
    if shape not in (None, *SHAPES):
        raise InputError(f"The shape must be circular or rectangular, not {shape!r}.")
    values = {name: optional_numbers(table, name) for name in _PLAUSIBLE}
    for name, (low, high) in _PLAUSIBLE.items():
        bad = (values[name] < low) | (values[name] > high)
        reject(bad, values[name], name, f"is outside {low:g} to {high:g}. Check its unit")
    circular, known = _shapes(table, values, shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        derived = _derive(values, circular)
    given = {name: _or(values[name], derived[name]) for name in SEVEN}
    bare = given["trans_index"] == 0
    for name, stand_in in (("xi", NO_HOOPS_XI), ("s_over_h0", NO_HOOPS_S_OVER_H0)):
        given[name] = np.where(bare, stand_in, given[name])
    return Columns(np.column_stack([given[name] for name in SEVEN]), circular, known)


def what_is_missing(table: pd.DataFrame, columns: Columns, row: int) -> str:
    ratios = [name for name in FOUR if np.isnan(columns.ratio(name)[row])]
    needed = _NEEDED[SHAPES[0] if columns.circular[row] else SHAPES[1]]
    absent = [name for name in needed if np.isnan(optional_numbers(table[row : row + 1], name)[0])]
    return f"Give {', '.join(ratios)}, or the design properties {', '.join(absent or needed)}."


def read_modes(table: pd.DataFrame, column: str = "failure_mode") -> Indices:
    """Observed failure modes as places in MODES; -1 where the cell is blank."""
    modes = []
    for row, text in enumerate(texts(table, require(table, column))):
        if text and plain(text) not in _MODE_NAMES:
            problem = f"{text[:40]!r} is not a failure mode. Write flexure, flexure-shear or shear."
            raise RowError(row, column, problem)
        modes.append(_MODE_NAMES[plain(text)] if text else -1)
    return np.array(modes, dtype=np.intp)


def _or(values: Floats, otherwise: Floats | float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def _shapes(
    table: pd.DataFrame, values: Values, shape: str | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    column = match(table.columns, "shape")
    stated = [plain(text) for text in texts(table, column)] if column else [""] * len(table)
    round_names, square_names = ("circ", "oct", "spiral", "round"), ("rect", "sq")
    for row, text in enumerate(stated):
        if text and not text.startswith(round_names + square_names):
            raise RowError(row, column, "write circular or rectangular.")
    round_ = np.array([text.startswith(round_names) for text in stated], bool)
    square = np.array([text.startswith(square_names) for text in stated], bool)
    round_ |= ~square & np.isfinite(values["diameter_mm"])
    square |= ~round_ & (np.isfinite(values["depth_mm"]) | np.isfinite(values["width_mm"]))
    known = round_ | square
    return np.where(known, round_, shape != "rectangular"), known | (shape is not None)


def _bar_mm2(diameter_mm: Floats) -> Floats:
    return np.pi / 4 * diameter_mm**2


def _ring(values: Values, inset_mm: Floats, layers: int) -> tuple[Floats, Floats]:
    """Depths and areas of a ring of bars, smeared over `layers` places."""
    radius_mm = values["diameter_mm"][:, None] / 2
    angles = (np.arange(layers) + 0.5) * np.pi / layers
    area_mm2 = values["n_long_bars"] * _bar_mm2(values["long_bar_dia_mm"]) / layers
    depth_mm = radius_mm - (radius_mm - inset_mm[:, None]) * np.cos(angles)
    return depth_mm, np.repeat(area_mm2[:, None], layers, axis=1)


def _cage(values: Values, inset_mm: Floats, layers: int) -> tuple[Floats, Floats]:
    """Depths and areas of the bars on two faces and, evenly spaced between them, two sides."""
    between = (values["n_long_bars"] - 4) / 2
    on_face = _or(
        values["n_inter_bars_perp"], _or(between - values["n_inter_bars_par"], between / 2)
    )
    on_side = _or(values["n_inter_bars_par"], between - on_face)[:, None]
    bar_mm2 = _bar_mm2(values["long_bar_dia_mm"])
    face_mm2 = 2 * _or(_bar_mm2(values["corner_bar_dia_mm"]), bar_mm2) + on_face * bar_mm2
    rows = np.clip(np.ceil(on_side), 1, layers - 2)
    place = np.arange(1, layers - 1)
    side_mm2 = 2 * bar_mm2[:, None] * on_side / rows * (place <= rows)
    share = np.column_stack([np.zeros(len(rows)), place / (rows + 1), np.ones(len(rows))])
    depth_mm = inset_mm[:, None] + share * (values["depth_mm"] - 2 * inset_mm)[:, None]
    return depth_mm, np.column_stack([face_mm2, side_mm2, face_mm2])


def _derive(values: Values, circular: NDArray[np.bool_]) -> Values:
    depth_mm = np.where(circular, values["diameter_mm"], values["depth_mm"])
    width_mm = np.where(circular, values["diameter_mm"], values["width_mm"])
    span_mm, fc_mpa, axial_n = values["shear_span_mm"], values["fc_MPa"], 1e3 * values["axial_kN"]
    hoop_mm = values["trans_bar_dia_mm"]
    bare = (hoop_mm == 0) | (values["spacing_mm"] == 0)
    spacing_mm = np.where(bare, np.inf, values["spacing_mm"])
    reject(spacing_mm < hoop_mm / 2, spacing_mm, "spacing_mm", "is too close. Check its unit")
    clear_mm = _or(values["cover_par_mm"], values["cover_perp_mm"])
    cover_mm = np.where(circular, values["cover_to_hoop_centre_mm"], clear_mm + hoop_mm / 2)
    cover_mm = _or(cover_mm, np.minimum(0.07 * depth_mm, 50))
    outer_bar_mm = _or(values["corner_bar_dia_mm"], values["long_bar_dia_mm"])
    inset_mm = cover_mm + hoop_mm / 2 + outer_bar_mm / 2
    reject(2 * inset_mm >= depth_mm, cover_mm, "cover", "leaves no room for the bars")
    ring, cage = _ring(values, inset_mm, 12), _cage(values, inset_mm, 12)
    bar_depth_mm, bar_mm2 = np.where(circular[:, None], ring, cage)
    fy_mpa = values["fy_long_MPa"]
    sections = Sections(circular, depth_mm, width_mm, bar_depth_mm, bar_mm2, fc_mpa, fy_mpa)
    axial_ratio = axial_n / (fc_mpa * sections.area_mm2)
    reject(abs(axial_ratio) > 2, values["axial_kN"], "axial_kN", "would crush it. Check its unit")

    legs = np.where(circular, 2, values["n_shear_legs"])
    hoop_n = np.where(bare, 0, legs * _bar_mm2(hoop_mm) * values["fy_trans_MPa"])
    vp_n = moment_strength_nmm(sections, axial_n) / span_mm
    vn_n = shear_strength_n(
        sections, axial_n=axial_n, span_mm=span_mm, hoop_n=hoop_n, spacing_mm=spacing_mm
    )
    # Circular: the volumetric ratio, 4 Ash / (core diameter s). Rectangular: Av / (b s).
    hoop_mpa = hoop_n / spacing_mm / np.where(circular, depth_mm / 2 - cover_mm, width_mm)
    steel_mm2 = (values["n_long_bars"] - 4) * _bar_mm2(values["long_bar_dia_mm"])
    steel_mm2 += 4 * _bar_mm2(outer_bar_mm)
    one_side_mm2 = np.where(circular, steel_mm2 / 2, bar_mm2[:, 0])
    return {
        "a_over_D": span_mm / depth_mm,
        "axial_ratio": axial_ratio,
        "long_index": steel_mm2 * fy_mpa / (sections.area_mm2 * fc_mpa),
        "trans_index": hoop_mpa / (0.655 * np.sqrt(fc_mpa)),
        "Vp_over_Vn": np.maximum(vp_n / vn_n, 0.001),
        "xi": one_side_mm2 * fy_mpa / (hoop_n * span_mm / spacing_mm),
        "s_over_h0": spacing_mm / np.where(circular, 0.8 * depth_mm, depth_mm - inset_mm),
    }
