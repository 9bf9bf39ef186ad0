"""Finds and sets GenICam features, under whichever of its names a vendor gives each."""

import difflib
import time
from typing import Any

from genicam import genapi, gentl

from tilewatch.cameras.formats import standard_name
from tilewatch.errors import CameraError

REFUSALS = (genapi.GenericException, gentl.GenericException)

_TRUTH = dict.fromkeys(("true", "on", "yes", "1"), True) | dict.fromkeys(("false", "off", "no", "0"), False)
_COMMAND_S, _COMMAND_POLL_S = 3.0, 0.01


def find(nodes: Any, name: str) -> Any:
    """A feature that this camera really has, or None. Descriptions also list those of sister models.

    Before SFNC 2, a name ended in Abs if its value had a unit, as ExposureTimeAbs has.
    """
    spellings = (name, name.removesuffix("Abs") if name.endswith("Abs") else f"{name}Abs")
    found = (nodes.get_node(spelling) for spelling in spellings if _lists(nodes, spelling))
    return next(filter(genapi.is_available, found), None)


def writable(nodes: Any, name: str) -> Any:
    node = find(nodes, name)
    return node if node is not None and genapi.is_writable(node) else None


def choices(nodes: Any, name: str) -> list[str]:
    node = find(nodes, name)
    return list(node.symbolics) if isinstance(node, genapi.IEnumeration) else []


def set_feature(nodes: Any, name: str, text: str, owner: str = "camera") -> None:
    node = find(nodes, name)
    if node is None:
        raise CameraError(_why_absent(nodes, name, owner))
    if name == "PixelFormat":
        text = next((entry for entry in node.symbolics if standard_name(entry) == standard_name(text)), text)
    try:
        if isinstance(node, genapi.ICommand):
            node.execute()
        elif isinstance(node, genapi.IBoolean):
            node.value = _TRUTH[text.lower()]
        # Some cameras lock a feature that has only one value.
        elif not (genapi.is_readable(node) and not genapi.is_writable(node) and node.to_string() == text):
            node.from_string(text)
    except (*REFUSALS, KeyError) as error:
        raise CameraError(f"The {owner} refuses {name}: {text}. {_remedy(node, error)}") from None


def await_command(nodes: Any, name: str) -> None:
    """Wait for a command that goes on after its register was written. Not every camera reports the end."""
    give_up_at = time.monotonic() + _COMMAND_S
    while not nodes.get_node(name).is_done() and time.monotonic() < give_up_at:
        time.sleep(_COMMAND_POLL_S)


def _lists(nodes: Any, name: str) -> bool:
    try:
        return bool(nodes.has_node(name))
    except genapi.AccessException:  # The module has no description.
        return False


def _why_absent(nodes: Any, name: str, owner: str) -> str:
    if _lists(nodes, name) and genapi.is_implemented(nodes.get_node(name)):
        return f"The {owner}'s {name} is not available now. First set the feature that enables it."
    features = {other.removesuffix("Abs") for other in dir(nodes) if other[0].isupper()}
    others = features - {name, *(f"{other}Raw" for other in features - {name})}
    nearest = "".join(difflib.get_close_matches(name, others, n=1, cutoff=0))
    unit = ", which counts in the camera's own units" if nearest.endswith("Raw") else ""
    return f"The {owner} has no feature {name}. The nearest it has is {nearest or 'none'}{unit}."


def _remedy(node: Any, error: Exception) -> str:
    if isinstance(error, gentl.GenericException):
        return f"It says: {error}"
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
