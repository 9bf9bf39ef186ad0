"""Sets a camera's GenICam features, and checks the ones that verdicts depend on."""

import difflib
from collections.abc import Callable
from typing import Any

from genicam import genapi

from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError

_TRUTH = {
    "true": True,
    "on": True,
    "yes": True,
    "1": True,
    "false": False,
    "off": False,
    "no": False,
    "0": False,
}


def configure(nodes: Any, settings: CameraSettings, progress: Callable[[], None]) -> None:
    """Apply the trigger mode, the pixel format and then the user's features, which may refine both."""
    steps = [("AcquisitionMode", "Continuous"), *_trigger_steps(nodes, settings.trigger)]
    if settings.pixel_format:
        steps.append(("PixelFormat", settings.pixel_format))
    steps += [step for group in settings.features for step in group.items()]
    for name, text in steps:
        _set(nodes, name, text)
        progress()
    _check_trigger(nodes, settings.trigger)


def find(nodes: Any, name: str) -> Any:
    """A feature that this camera really has, or None. Descriptions also list those of sister models."""
    node = nodes.get_node(name) if nodes.has_node(name) else None
    return node if node is not None and genapi.is_available(node) else None


def set_trigger_source(nodes: Any, source: str) -> None:
    """Call while the stream is stopped. Some cameras lock the source while the trigger is on."""
    for name, text in (("TriggerMode", "Off"), ("TriggerSource", source), ("TriggerMode", "On")):
        _set(nodes, name, text)


def _trigger_steps(nodes: Any, trigger: str) -> list[tuple[str, str]]:
    if not hasattr(nodes, "TriggerMode"):
        if trigger == "free":
            return []
        raise CameraError("This camera has no TriggerMode feature. Set `camera.trigger` to free.")
    steps = [("TriggerSelector", "FrameStart")] if _selects_frame_start(nodes) else []
    if trigger == "free":
        return [*steps, ("TriggerMode", "Off")]
    if trigger != "hardware":
        steps.append(("TriggerSource", "Software"))
    else:
        lines = [source for source in nodes.TriggerSource.symbolics if source.startswith("Line")]
        steps += [("TriggerSource", line) for line in lines[:1]]
    return [*steps, ("TriggerMode", "On")]


def _selects_frame_start(nodes: Any) -> bool:
    return hasattr(nodes, "TriggerSelector") and "FrameStart" in nodes.TriggerSelector.symbolics


def _check_trigger(nodes: Any, trigger: str) -> None:
    if trigger == "free":
        return
    if _selects_frame_start(nodes):
        _set(nodes, "TriggerSelector", "FrameStart")
    mode, source = nodes.TriggerMode.value, nodes.TriggerSource.value
    if mode != "On" or (source == "Software") != (trigger != "hardware"):
        raise CameraError(
            f"The camera has TriggerMode {mode} and TriggerSource {source}, which does not fit "
            f"`trigger: {trigger}`. Remove the feature that changes them, or choose another trigger."
        )


def _set(nodes: Any, name: str, text: str) -> None:
    if not nodes.has_node(name):
        nearest = difflib.get_close_matches(name, [n for n in dir(nodes) if n[0].isupper()], n=1, cutoff=0)
        raise CameraError(f"The camera has no feature {name}. The nearest it has is {''.join(nearest)}.")
    node = nodes.get_node(name)
    try:
        if isinstance(node, genapi.ICommand):
            node.execute()
        elif isinstance(node, genapi.IBoolean):
            node.value = _TRUTH[text.lower()]
        # Some cameras lock a feature that has only one value.
        elif not (genapi.is_readable(node) and not genapi.is_writable(node) and node.to_string() == text):
            node.from_string(text)
    except (genapi.GenericException, KeyError) as error:
        raise CameraError(f"The camera refuses {name}: {text}. {_remedy(node, error)}") from None


def _remedy(node: Any, error: Exception) -> str:
    if not genapi.is_writable(node):
        return "It cannot be written now. Set the feature that unlocks it first, such as its Auto to Off."
    if isinstance(node, genapi.IEnumeration):
        return f"Use one of {', '.join(node.symbolics)}."
    if isinstance(node, genapi.IInteger):
        return f"Use a whole number from {node.min} to {node.max}, in steps of {node.inc}."
    if isinstance(node, genapi.IFloat):
        return f"Use a number from {node.min:g} to {node.max:g}."
    if isinstance(node, genapi.IBoolean):
        return "Use true or false."
    return f"It says: {error}"
