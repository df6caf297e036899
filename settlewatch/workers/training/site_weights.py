"""The site's own weights for the grade model. `fine_tuning.py` makes them."""

import logging
from functools import lru_cache
from pathlib import Path

from settlewatch.config.site import Site
lazy from settlewatch.forecast.grade.weights import UnusableWeights, decode

log = logging.getLogger(__name__)


def weights_path(site: Site) -> Path:
    return site.data_dir / "weights" / "grade.npz"


def site_weights(site: Site) -> bytes | None:
    """None means the shipped weights: a bad file must not stop the forecasts."""
    path = weights_path(site)
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        log.warning("The shipped grade model is used, since the site's cannot be read: %s", error)
        return None
    return data if _usable(data, path) else None


@lru_cache(maxsize=1)
def _usable(data: bytes, path: Path) -> bool:
    try:
        decode(data, str(path))
    except UnusableWeights as error:
        log.warning("The shipped grade model is used. %s", error)
        return False
    return True
