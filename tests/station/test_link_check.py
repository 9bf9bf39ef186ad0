from dataclasses import replace

import pytest

from tilewatch.records.camera import Link
from tilewatch.tools.link_check import judge_link

SOUND = Link("eth1", 9000, 9000, 16000, 9000, 9000, packets_sent=1000, packets_lost=0, frame_bytes=12_288_000)


@pytest.mark.parametrize(
    ("flaw", "buffer_limit", "grade", "remedy"),
    [
        ({"mtu": 1500, "host_limit": 1500, "path_limit": 1500}, 2**24, "FAILED", "ip link set eth1 mtu 9000"),
        ({"path_limit": 1500}, 2**24, "FAILED", "Only 1500 bytes get through"),
        ({"path_limit": 1500, "packet_size": 1500}, 2**24, "warning", "jumbo frames in the switch"),
        ({"path_limit": None, "packets_sent": 0}, 2**24, "warning", "iptables -I INPUT -i eth1"),
        ({"packets_lost": 1}, 2**24, "warning", "ethtool -G eth1"),
        ({}, 212_992, "warning", "sysctl -w net.core.rmem_max=16777216"),
    ],
)
def test_each_flaw_of_a_gige_link_gets_its_own_remedy(flaw, buffer_limit, grade, remedy):
    [finding] = [found for found in judge_link(replace(SOUND, **flaw), buffer_limit) if found.grade != "ok"]
    assert finding.grade == grade
    assert remedy in finding.text


def test_a_sound_link_passes():
    assert [finding.grade for finding in judge_link(SOUND, 2**24)] == ["ok"] * 3
