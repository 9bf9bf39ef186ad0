"""Reads the settings that shape a camera's picture, so that a later change of them can be named."""

from contextlib import suppress
from typing import Any

from genicam import genapi

from tilewatch.cameras.features import AUTOMATICS
from tilewatch.cameras.formats import standard_name
from tilewatch.cameras.nodes import REFUSALS, choices, find, writable

_FEATURES = (
    *AUTOMATICS,
    *("ExposureMode", "ExposureTime", "Gain", "BlackLevel", "DigitalShift"),
    *(
        "GammaEnable",
        "GammaEnabled",
        "Gamma",
        "LUTEnable",
        "SharpeningEnable",
        "Sharpness",
        "Hue",
        "Saturation",
    ),
    *("PixelFormat", "Width", "Height", "OffsetX", "OffsetY", "ReverseX", "ReverseY"),
    *("BinningHorizontal", "BinningVertical", "DecimationHorizontal", "DecimationVertical"),
)


def read_imaging(nodes: Any) -> dict[str, str]:
    """Under their standard names. A value that the camera regulates by itself is left out."""
    found = dict(filter(None, (_read(nodes, name) for name in _FEATURES)))
    if "PixelFormat" in found:
        found["PixelFormat"] = standard_name(found["PixelFormat"])
    for automatic, name in (
        ("ExposureAuto", "ExposureTime"),
        ("GainAuto", "Gain"),
        ("BlackLevelAuto", "BlackLevel"),
    ):
        if found.get(automatic, "Off") != "Off":
            found.pop(name, None)
            found.pop(f"{name}Raw", None)
    return found | (_white_balance(nodes) if found.get("BalanceWhiteAuto", "Off") == "Off" else {})


def _white_balance(nodes: Any) -> dict[str, str]:
    ratios = {}
    if selector := writable(nodes, "BalanceRatioSelector"):
        for colour in choices(nodes, "BalanceRatioSelector"):
            selector.value = colour
            if ratio := _read(nodes, "BalanceRatio"):
                ratios[f"{ratio[0]} ({colour})"] = ratio[1]
    return ratios


def _read(nodes: Any, name: str) -> tuple[str, str] | None:
    """A feature that cannot be read must not keep the camera from starting."""
    for spelling in (name, f"{name}Raw"):
        with suppress(*REFUSALS):
            if (node := find(nodes, spelling)) is not None:
                return spelling, f"{node.value:.6g}" if isinstance(node, genapi.IFloat) else str(node.value)
    return None
