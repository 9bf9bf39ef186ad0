"""The camera settings under which a data set was captured. They lie beside its manifest."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from tilewatch.errors import DataError
from tilewatch.support.files import write_atomically

IMAGING_NAME = "tilewatch-camera.json"

# A camera rounds a value such as ExposureTime to its own steps, which other settings can shift.
_ROUNDING_SHARE = 0.005


class _File(BaseModel):
    format: Literal[1]
    features: dict[str, str]


def save_imaging(folder: Path, features: Mapping[str, str]) -> None:
    text = _File(format=1, features=dict(features)).model_dump_json(indent=2)
    write_atomically(folder / IMAGING_NAME, text.encode())


def load_imaging(folder: Path) -> dict[str, str]:
    """Empty for a data set that `capture` did not take from a camera."""
    path = folder / IMAGING_NAME
    try:
        return _File.model_validate_json(path.read_bytes()).features
    except FileNotFoundError:
        return {}
    except (OSError, ValidationError):
        raise DataError(
            f"Cannot read {path} as the camera settings of a capture. It is damaged, or from a newer "
            "tilewatch. Move it away to go on without it."
        ) from None


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> str:
    """In words, or empty. A feature that only one of them has says nothing."""
    changed = (name for name in then if name in now and not _is_same(then[name], now[name]))
    return "; ".join(f"{name} is {now[name]} and was {then[name]}" for name in changed)


def _is_same(first: str, second: str) -> bool:
    is_fraction = "." in first or "." in second
    try:
        return math.isclose(float(first), float(second), rel_tol=_ROUNDING_SHARE if is_fraction else 0)
    except ValueError:
        return first == second
