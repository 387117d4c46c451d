from hypothesis import given
from hypothesis import strategies as st

from tilesim.engine.memory import ALL_SKIPPED, Allocator, Block, Contents, Skipped, find_room

SIZE = 48
addresses = st.integers(0, SIZE - 12)


def as_list(payload, size):
    if not isinstance(payload, Skipped):
        return list(payload)
    listed = [None] * size
    for offset, known in payload.known:
        listed[offset : offset + len(known)] = known
    return listed


@given(
    st.lists(st.tuples(st.sampled_from(["write", "skip", "copy"]), addresses, addresses, st.integers(1, 12)))
)
def test_sparing_memory_knows_exactly_which_bytes_it_holds(steps):
    memory, model = Contents(SIZE), [0] * SIZE
    for value, (action, source, target, size) in enumerate(steps):
        if action == "copy":
            memory.write(target, size, memory.read(source, size))
            model[target : target + size] = model[source : source + size]
        else:
            memory.write(target, size, ALL_SKIPPED if action == "skip" else bytes([value % 256] * size))
            model[target : target + size] = [None if action == "skip" else value % 256] * size
        assert as_list(memory.read(source, size), size) == model[source : source + size]
        assert isinstance(memory.read(source, size), Skipped) == (None in model[source : source + size])
    assert as_list(memory.read(0, SIZE), SIZE) == model


def test_room_is_found_where_every_allocator_has_it():
    first, second = Allocator(10, 200), Allocator(10, 200)
    first.take(Block(16, 20, "a"))
    second.take(Block(64, 100, "b"))
    assert find_room([first, second], 16, 16, from_top=False) == 48
    assert find_room([first, second], 17, 16, from_top=False) == 176
    assert find_room([first, second], 16, 16, from_top=True) == 176
    assert find_room([first, second], 25, 16, from_top=False) is None
    assert find_room([second], 48, 16, from_top=True) == 16
