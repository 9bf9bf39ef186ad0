"""Brings a camera from whatever its last user left to the state that the station file asks for."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from tilewatch.cameras.nodes import REFUSALS, await_command, choices, find, set_feature, writable
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError
from tilewatch.records.camera import TriggerMode

AUTOMATICS = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto", "BlackLevelAuto")

# What triggers a frame, in order of preference. Older cameras have only the last.
_FRAME_TRIGGERS = ("FrameStart", "ExposureStart", "FrameBurstStart", "AcquisitionStart")

_Step = tuple[str, str]


def configure(nodes: Any, settings: CameraSettings, progress: Callable[[], None]) -> None:
    """Load any user set, then set the known state, and then the other features, which may refine it."""
    steps = [step for group in settings.features for step in group.items()]
    loaded = max((n for n, (name, _) in enumerate(steps, 1) if name == "UserSetLoad"), default=0)
    _end_acquisition(nodes)
    for stage in (steps[:loaded], _known_state(nodes, settings, keeps_line=bool(loaded)), steps[loaded:]):
        for name, text in stage:
            set_feature(nodes, name, text)
            progress()
            if name == "UserSetLoad":
                await_command(nodes, name)
    _check_trigger(nodes, settings)


def set_trigger_source(nodes: Any, source: str) -> None:
    """Call while the stream is stopped. Some cameras lock the source while the trigger is on."""
    for name, text in (("TriggerMode", "Off"), ("TriggerSource", source), ("TriggerMode", "On")):
        set_feature(nodes, name, text)


def switch_trigger_source(nodes: Any, source: str) -> bool:
    """While the stream runs. False if this camera does not allow that."""
    try:
        nodes.TriggerSource.value = source
        return bool(nodes.TriggerSource.to_string(False, True) == source)
    except REFUSALS:
        return False


def _end_acquisition(nodes: Any) -> None:
    """A host that was killed leaves the camera acquiring, with its format locked."""
    with suppress(CameraError):
        set_feature(nodes, "AcquisitionStop", "")
    with suppress(CameraError):
        set_feature(nodes, "TLParamsLocked", "0")


def _known_state(nodes: Any, settings: CameraSettings, keeps_line: bool) -> Iterator[_Step]:
    """Each step must be applied before the next is asked for, since it changes what the camera offers."""
    yield "AcquisitionMode", "Continuous"
    if settings.pixel_format:
        yield "PixelFormat", settings.pixel_format
    if writable(nodes, "TriggerSelector"):
        for selector in choices(nodes, "TriggerSelector"):
            yield "TriggerSelector", selector
            yield from _trigger_off(nodes)
        yield from _select_frame_trigger(nodes)
    yield from _trigger_off(nodes)
    # A trigger that sets the exposure's length locks ExposureAuto, which in turn locks ExposureTime.
    if writable(nodes, "ExposureMode") and "Timed" in choices(nodes, "ExposureMode"):
        yield "ExposureMode", "Timed"
    yield from ((name, "Off") for name in AUTOMATICS if writable(nodes, name))
    if settings.mode is not TriggerMode.FREE:
        yield from _trigger_on(nodes, settings.mode, keeps_line)


def _select_frame_trigger(nodes: Any) -> list[_Step]:
    offered = choices(nodes, "TriggerSelector")
    return [("TriggerSelector", name) for name in _FRAME_TRIGGERS if name in offered][:1]


def _trigger_off(nodes: Any) -> list[_Step]:
    return [("TriggerMode", "Off")] if writable(nodes, "TriggerMode") else []


def _trigger_on(nodes: Any, mode: TriggerMode, keeps_line: bool) -> Iterator[_Step]:
    if not find(nodes, "TriggerMode"):
        raise CameraError("This camera has no TriggerMode feature. Set `camera.trigger` to free.")
    lines = [source for source in choices(nodes, "TriggerSource") if source.startswith("Line")]
    if mode is TriggerMode.SOFTWARE:
        yield "TriggerSource", "Software"
    elif lines and not (keeps_line and nodes.TriggerSource.value in lines):
        yield "TriggerSource", lines[0]
    yield "TriggerMode", "On"
    if writable(nodes, "TriggerDelayEnabled"):
        yield "TriggerDelayEnabled", "false"
    if delay := writable(nodes, "TriggerDelay"):
        yield "TriggerDelay", str(max(0, delay.min))


def _check_trigger(nodes: Any, settings: CameraSettings) -> None:
    if settings.mode is TriggerMode.FREE:
        return
    for name, text in _select_frame_trigger(nodes):
        set_feature(nodes, name, text)
    mode, source = nodes.TriggerMode.value, nodes.TriggerSource.value
    if mode != "On" or (source == "Software") != (settings.mode is TriggerMode.SOFTWARE):
        raise CameraError(
            f"The camera has TriggerMode {mode} and TriggerSource {source}, which does not fit "
            f"`trigger: {settings.trigger}`. Remove the feature that changes them, or choose another trigger."
        )
