"""Option values that several commands share."""

import re

from tilewatch.errors import ConfigError


def numbers(text: str) -> tuple[float, ...]:
    """A list such as `30,45,60`, sorted and without repeats."""
    try:
        return tuple(sorted({float(item) for item in re.split(r"\s*[,; ]\s*", text.strip())}))
    except ValueError:
        raise ConfigError(f"Cannot read {text!r} as a list of numbers. Write it like 30,45,60.") from None


def frame_size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*(\d{1,6})\s*[x×X]\s*(\d{1,6})\s*", text)):
        raise ConfigError(f"Cannot read the size {text!r}. Write it like 4096x3000.")
    return int(sides[1]), int(sides[2])
