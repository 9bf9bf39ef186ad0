"""harvesters' acquirer, asking no more of a producer than that it streams and describes the camera."""

import logging
from typing import Any

from genicam import genapi, gentl
from harvesters.core import Harvester, ImageAcquirer, Module
from harvesters.util.pfnc import dict_by_ints

FORMAT_NAMES: dict[int, str] = dict_by_ints


class _BareStream(gentl.DataStream):  # type: ignore[misc]
    """Hides its port, since harvesters fails on one that has no sound description."""

    port, hidden_port = None, gentl.DataStream.port


class _BareModule:
    """A device, or a module above it. harvesters fails on a producer without events, and we need none."""

    def __init__(self, module: Any) -> None:
        self._module, self.module = module, self

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        return _BareModule(value) if name == "parent" else value

    def register_event(self, _: int) -> None:
        raise gentl.NotImplementedException

    def create_data_stream(self) -> Any:
        stream = self._module.create_data_stream()
        stream.__class__ = _BareStream
        return stream


def create_acquirer(device: Any) -> Any:
    """For an open GenTL device."""
    quiet = logging.Logger("harvesters")
    quiet.addHandler(logging.NullHandler())
    return ImageAcquirer(parent=Harvester(logger=quiet), device_proxy=_BareModule(device))


def stream_node_map(acquirer: Any) -> Any:
    """Empty if the stream has no sound description."""
    stream = acquirer.data_streams[0].module
    try:
        return Module(module=stream, parent=None, port=stream.hidden_port).node_map
    except Exception:  # A bad URL raises whatever its parsing meets.
        return genapi.NodeMap()
