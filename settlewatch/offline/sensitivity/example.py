"""The example of Wang, Qian and Song: a seven-storey, three-bay RC frame with viscous dampers."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import msgspec
import tomlkit

from settlewatch.domain.errors import InputError, require_extra
from settlewatch.domain.files import write_atomically
from settlewatch.offline.sensitivity import building, frame
from settlewatch.offline.sensitivity.analysis import Analysis
from settlewatch.offline.sensitivity.models import Function
from settlewatch.offline.sensitivity.motions import read_at2

# The paper's conclusions, for all three demands.
RANKED_HIGH = ("damping_ratio", "weight_kpa", "fy_mpa")
RANKED_LOW = ("damper_k_kn_per_mm", "ec_mpa")


class Agreement(msgspec.Struct, frozen=True):
    """`agrees` counts the demands that put the input in the same half of the ranking."""

    input: str
    paper: str
    ranks: dict[str, int]
    agrees: int


def example_model(name: str | None, record: Path | None, pga_g: float | None) -> Function:
    """`name` is "frame" or "shear-building"; by default the frame, if OpenSeesPy is installed."""
    if record:
        read_at2(record)  # One clear error, rather than every run failing.
    where = f"{building.__name__}:shear_building"
    if name == "frame" or (name is None and find_spec("openseespy")):
        require_extra("opensees", "openseespy")
        where = f"{frame.__name__}:frame"
    return Function(where, record=str(record.resolve()) if record else None, pga_g=pga_g)


def write_inputs(folder: Path) -> Path:
    """The paper's eight inputs, unless the folder has its own copy, which the user may edit."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "inputs.toml"
    if not path.exists():
        tables = {
            name: {"distribution": family, "mean": mean, "cov": cov}
            for name, (family, mean, cov) in building.INPUT_TABLE.items()
        }
        write_atomically(path, tomlkit.dumps(tables).encode())
    return path


def against_paper(analyses: Sequence[Analysis]) -> list[Agreement]:
    rows = []
    for name in RANKED_HIGH + RANKED_LOW:
        high = name in RANKED_HIGH
        ranks = {each.output: each.ranking.index(name) + 1 for each in analyses}
        agrees = sum((rank <= len(building.INPUT_TABLE) / 2) == high for rank in ranks.values())
        rows.append(Agreement(name, "high" if high else "low", ranks, agrees))
    return rows
