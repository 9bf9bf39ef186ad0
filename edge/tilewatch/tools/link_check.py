"""Judges the network path from a GigE camera, and gives the command that mends each flaw."""

import shlex
from functools import partial
from pathlib import Path

from tilewatch.cameras.process import measure_link
from tilewatch.cameras.settings import CameraSettings
from tilewatch.errors import CameraError
from tilewatch.records.camera import Link
from tilewatch.tools.findings import Caveat, Finding, grade

_STANDARD_BYTES, _JUMBO_BYTES = 1500, 9000
_AMPLE_BUFFER_BYTES = 16 * 2**20
_BUFFER_LIMIT = Path("/proc/sys/net/core/rmem_max")


def check_link(settings: CameraSettings) -> list[Finding]:
    """Nothing for another transport, nor for a camera that does not open. The camera's own check says why."""
    try:
        link = measure_link(settings) if settings.producer else None
    except CameraError:
        return []
    return judge_link(link, int(_BUFFER_LIMIT.read_text())) if link else []


def judge_link(link: Link, buffer_limit: int) -> list[Finding]:
    return [
        grade("packet size", partial(_packet_size, link)),
        grade("socket buffers", partial(_socket_buffers, link, buffer_limit)),
        grade("lost packets", partial(_lost_packets, link)),
    ]


def _packet_size(link: Link) -> str:
    seen = (
        f"The camera sends packets of {link.packet_size} bytes to {link.interface}, whose MTU is {link.mtu}."
    )
    jumbo_frames = f"sudo ip link set {shlex.quote(link.interface)} mtu {max(_JUMBO_BYTES, link.packet_size)}"
    if link.packet_size > link.mtu:
        raise CameraError(f"{seen} Remove GevSCPSPacketSize from `camera.features`, or run: {jumbo_frames}")
    if link.path_limit and link.packet_size > link.path_limit:
        raise CameraError(
            f"{seen} Only {link.path_limit} bytes get through. "
            "Remove GevSCPSPacketSize from `camera.features`, or turn on jumbo frames in the switch."
        )
    if link.path_limit and link.path_limit < min(link.host_limit, _JUMBO_BYTES):
        raise Caveat(
            f"{seen} Over {link.path_limit} bytes do not get through. Turn on jumbo frames in the switch."
        )
    if link.mtu <= _STANDARD_BYTES < link.camera_limit:
        raise Caveat(f"{seen} Jumbo frames cost less time and are lost less often. Run: {jumbo_frames}")
    return seen


def _socket_buffers(link: Link, limit: int) -> str:
    seen = f"A socket may hold {limit / 1e6:.1f} MB, and a frame has {link.frame_bytes / 1e6:.1f} MB."
    if limit < min(link.frame_bytes, _AMPLE_BUFFER_BYTES):
        raise Caveat(
            f"{seen} A busy machine will drop packets. "
            f"Run: sudo sysctl -w net.core.rmem_max={_AMPLE_BUFFER_BYTES}"
        )
    return seen


def _lost_packets(link: Link) -> str:
    interface = shlex.quote(link.interface)
    if not link.packets_sent:
        raise Caveat(
            "No test packet arrived, so the path is untested. If a firewall is on, let the camera through, "
            f"as with: sudo iptables -I INPUT -i {interface} -p udp -j ACCEPT"
        )
    seen = f"{link.packets_lost} of {link.packets_sent} test packets were lost."
    if link.packets_lost:
        raise Caveat(
            f"{seen} If `ip -s link show {interface}` counts errors, change the cable. "
            f"If it counts dropped or missed packets, run: sudo ethtool -G {interface} rx 4096"
        )
    return seen
