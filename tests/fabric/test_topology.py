import pytest

from tilesim.chip import Link, Topology, load_device

WORMHOLE = Topology(load_device("wormhole"))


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
