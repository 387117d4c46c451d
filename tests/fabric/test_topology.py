import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesim.chip import Link, Topology, load_device
from tilesim.engine.fabric.rings import Rings

WORMHOLE = Topology(load_device("wormhole"))
LARGE = Topology(load_device("blackhole", grid=[32, 32], dram_banks=20))


def test_noc_0_goes_right_then_down_and_noc_1_up_then_left():
    assert WORMHOLE.route(0, 0, 9) == [Link(0, 1, 1, 0), Link(0, 2, 1, 1)]
    assert WORMHOLE.route(1, 9, 0) == [Link(1, 2, 2, 1), Link(1, 2, 1, 0)]


@pytest.mark.parametrize("noc", [0, 1])
@pytest.mark.parametrize(("peer", "hops"), [(0, 0), (3, 10), (24, 12), (63, 22)])
def test_there_and_back_is_whole_rings(noc, peer, hops):
    assert WORMHOLE.hops(noc, 0, peer) + WORMHOLE.hops(noc, peer, 0) == hops


def test_a_multicast_crosses_each_link_once():
    links = WORMHOLE.multicast_links(0, 0, [0, 1, 8, 9])
    assert sorted(links) == [Link(0, 1, 1, 0), Link(0, 1, 1, 1), Link(0, 2, 1, 1)]


@given(st.integers(0, 1), st.integers(0, 1043), st.integers(0, 1043))
def test_a_legs_mask_is_its_links(noc, source, target):
    route = LARGE.route(noc, source, target)
    for leg in LARGE.legs(noc, source, target):
        places = [(link.x, link.y)[leg.axis] for link in route if link.axis == leg.axis]
        assert Rings(LARGE).stretch(noc, leg)[1] == sum(1 << place for place in places)
