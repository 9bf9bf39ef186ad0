"""Passwords come from files, so that they stand in no station file, log or process list."""

import os
from pathlib import Path

from tilewatch.errors import ConfigError


def read_password(path: Path | None, credential: str) -> str | None:
    """The systemd credential of that name if the unit loads one, else the file, else None."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if folder and Path(folder, credential).exists():
        path = Path(folder, credential)
    if path is None:
        return None
    try:
        password = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ConfigError(f"Cannot read the password in {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    if not password:
        raise ConfigError(f"{path} is empty. Write the password into it.")
    return password
