"""Files of results that commands write."""

import json
from pathlib import Path
from typing import Any

from tilewatch.errors import ConfigError


def check_output(path: Path | None, suffix: str) -> None:
    """Refuse, before the work starts, a path whose writing would fail or destroy something else."""
    if path and path.exists() and (path.is_dir() or path.suffix.lower() != suffix):
        raise ConfigError(f"{path} exists and is not a {suffix} file, so it is not replaced. Name another.")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)


def as_json(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=1, allow_nan=False) + "\n"
