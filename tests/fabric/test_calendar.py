from hypothesis import given
from hypothesis import strategies as st

from tilesim.engine.fabric.calendar import Calendar


def test_bookings_of_one_link_queue_and_those_of_others_do_not():
    calendar = Calendar()
    assert calendar.book(0, 10, 0b011) == 10
    assert calendar.book(0, 10, 0b100) == 10
    assert calendar.book(9, 10, 0b010) == 20
    assert calendar.book(10, 10, 0b001) == 20


def test_a_late_booking_fills_an_earlier_gap_and_continues_after_it():
    calendar = Calendar()
    calendar.book(100, 50, 1)
    assert calendar.book(0, 60, 1) == 60
    assert calendar.book(0, 50, 1) == 160


def test_waiting_costs_the_penalty_once_unless_it_is_for_an_exempt_link():
    calendar = Calendar()
    assert calendar.book(0, 10, 0b11, penalty=5) == 10
    assert calendar.book(0, 10, 0b11, penalty=5, exempt=0b10) == 20
    assert calendar.book(0, 10, 0b01, penalty=5) == 35


def test_forgetting_keeps_what_is_still_to_come():
    calendar = Calendar()
    for time in range(0, 1000, 20):
        calendar.book(time, 10, 1)
    calendar.forget(985)
    assert len(calendar) <= 3
    assert calendar.book(985, 10, 1) == 1000


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(1, 30), st.integers(1, 15)), max_size=40))
def test_it_agrees_with_a_table_of_every_cycle(bookings):
    calendar, table = Calendar(), [0] * 2000
    for time, cycles, links in bookings:
        free = [cycle for cycle in range(time, len(table)) if not table[cycle] & links][:cycles]
        for cycle in free:
            table[cycle] |= links
        assert calendar.book(time, cycles, links) == free[-1] + 1
