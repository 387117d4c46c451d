"""The viewer, driven through Textual's Pilot."""

import asyncio
import random
import re

import pytest

import tilesim as ts
from tests.trace import scenarios
from tilesim.cli import main
from tilesim.trace.schema import LANES, Kind
from tilesim.tui.app import Viewer
from tilesim.tui.cursor import CannotMoveError, Cursor

SMALL, MEDIUM, LARGE = (80, 24), (120, 44), (160, 48)


class User:
    def __init__(self, pilot):
        self.pilot, self.cursor = pilot, pilot.app.cursor

    async def press(self, *keys):
        """Press the keys, and give the text on the screen."""
        await self.pilot.press(*keys)
        return "\n".join(strip.text for strip in await self.strips())

    async def answer(self, key, typed):
        await self.pilot.press(key)
        self.pilot.app.screen.focused.value = typed
        return await self.press("enter")

    async def click(self, words, right=0, down=0):
        lines = (await self.press()).splitlines()
        y = next(y for y, line in enumerate(lines) if words in line)
        await self.pilot.click(offset=(lines[y].index(words) + right, y + down))
        return await self.press()

    async def strips(self):
        await self.pilot.pause(0)
        return self.pilot.app.screen._compositor.render_strips()


@pytest.fixture(autouse=True)
def colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)


def use(trace, size=LARGE):
    """Runs the decorated script at once, as a user of the viewer."""

    async def session(script):
        async with Viewer(trace).run_test(size=size) as pilot:
            await script(User(pilot))

    return lambda script: asyncio.run(session(script))


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_forwards_and_back_gives_the_same_screen(record, size):
    trace = record(scenarios.relu)

    @use(trace, size)
    async def _(user):
        await user.answer("g", f"{trace.cycles - 1500:,}")
        await user.press("l", "tab", "plus", "plus", "plus", "plus", "plus")
        before = await user.strips()
        for there, back, steps in (("right", "left", 7), ("up", "down", 3)):
            await user.press(*[there] * steps)
            assert await user.strips() != before
            await user.press(*[back] * steps)
            assert await user.strips() == before


@pytest.mark.parametrize("move", [Cursor.step, Cursor.step_in_core, Cursor.step_in_kernel])
def test_any_number_of_steps_can_be_undone_from_anywhere(record, move):
    trace, chance = record(scenarios.tour), random.Random(0)
    cursor = Cursor(trace)
    for _ in range(60):
        cursor.go_to_cycle(chance.randrange(trace.cycles))
        cursor.choose(chance.randrange(2) * LANES + chance.randrange(5))
        cursor.zoom(chance.choice([0.5, 4]))
        direction, trail = chance.choice([1, -1]), []
        for _ in range(chance.randrange(40)):
            shown = cursor.position, cursor.window
            try:
                move(cursor, direction)
            except CannotMoveError:
                break
            trail.append(shown)
        for shown in reversed(trail):
            move(cursor, -direction)
            assert (cursor.position, cursor.window) == shown


@pytest.mark.parametrize("size", [SMALL, MEDIUM, LARGE])
def test_it_shows_the_kernels_and_what_the_core_holds(record, size):
    @use(record(scenarios.relu, cores=1, pages=3), size)
    async def _(user):
        screen = await user.answer("slash", "k.cb_push_back(IN, 1)")
        assert "reader (0, 0) pushes 1 page to buffer 0 (input)" in screen
        assert re.search(r"▶ +\d+ +k\.cb_push_back\(IN, 1\)", screen)
        assert re.search(r"▶ +\d+ +await k\.cb_wait_front\(OUT, 1\)", screen)
        assert "waits for 1 page of buffer 16" in screen
        assert "■□□" in screen
        assert "zones" in screen
        assert "▣□□" in await user.press("up")
        screen = await user.press("m") + await user.press("pagedown", "pagedown")
        assert "held by math" in screen
        assert re.search(r"buffer 0 \(inp.* 6 KiB", screen)


def test_source_is_never_markup(record):
    @use(record(scenarios.relu), (220, 40))
    async def _(user):
        assert "# [bold]not markup[/] [/oops]" in await user.answer("slash", "[/oops]")
        assert "Nothing matches '[/nothing]'" in await user.answer("slash", "[/nothing]")


def test_following_the_cause_leads_to_another_core_and_back(record):
    @use(record(scenarios.relay))
    async def _(user):
        await user.press("l", "l")
        before = await user.press("s")
        assert re.search(r"reader \(2, 0\) waited [\d,]+ cycles for semaphore 0 to reach 1", before)
        assert "reader (1, 0) increments semaphore 0 on core (2, 0)" in await user.press("f")
        assert "reader (1, 0) waited" in await user.press("f")
        assert "reader (0, 0) increments semaphore 0 on core (1, 0)" in await user.press("f")
        assert await user.press("b", "b", "b") == before
        assert "#0 = 1  #1 = 0  #2 = 7" in before


def test_a_deadlock_opens_at_its_line(record):
    @use(record(scenarios.deadlock, checks=True))
    async def _(user):
        screen = await user.press()
        assert re.search(r"✗ unpack \(1, 0\) stops the run", screen)
        assert "is still waiting for 2 pages of buffer 0 (pair)" in screen
        assert re.search(r"▶ +\d+ +await k\.cb_wait_front\(IN, 2\)", screen)
        assert "Nothing ended this wait" in await user.press("f")
        assert "Fault: deadlock" in await user.press("home", "x")


def test_an_exception_opens_at_its_line(record):
    async def writer(k):
        k.spend(40)
        k.spend(1 // k.group.rank)

    @use(record(lambda session: scenarios.launch(session, 1, writer=writer)), SMALL)
    async def _(user):
        screen = await user.press()
        assert "✗ writer (0, 0) stops the run: The kernel raised ZeroDiv" in screen
        assert re.search(r"▶ +\d+ +k\.spend\(1 // k\.group\.rank\)", screen)


def test_the_mouse(record):
    trace = record(scenarios.relu, trace_values=True)

    @use(trace)
    async def _(user):
        assert "Core (1, 0)" in await user.click("[", right=6)
        assert "▶ writer (1, 0)" in await user.click(" writer  ─")
        assert "▶ math (1, 0)" in await user.click("▶writer", right=80, down=-2)
        start, span = user.cursor.window
        assert 0.4 < (user.cursor.position.cycle - start) / span < 0.6
        assert "buffer 16, bfloat16: page" in await user.click("16 bfloat16")
        await user.press("escape")
        assert "follow the cause" in await user.click("? help")


def test_values(record):
    @use(record(scenarios.relu, cores=1, trace_values=True), SMALL)
    async def _(user):
        assert "No page has been pushed" in await user.press("v")
        await user.answer("slash", "cb_push_back(OUT")
        await user.press("v")
        await user.pilot.pause()
        assert re.search(r"0 +70 +27 +2 +0 +0 ", await user.press())
        assert re.search(r"0 +70 +27 +2 +-46 +-38 ", await user.press("tab", "p"))

    @use(record(scenarios.relu), SMALL)
    async def _(user):
        assert "--trace-values" in await user.press("v")


def test_going_zooming_panning_and_playing(record):
    trace = record(scenarios.relu)

    @use(trace, SMALL)
    async def _(user):
        assert "'soon' is not a cycle" in await user.answer("g", "soon")
        assert "cycle 4,000 of" in await user.answer("g", "4,000")
        whole = user.cursor.window
        await user.press("plus", "plus")
        start, span = user.cursor.window
        assert span == pytest.approx(whole[1] / 4, abs=1)
        assert f"cycles {start + span // 4:,} to" in await user.press("right_square_bracket")
        await user.press("0")
        assert user.cursor.window == whole
        await user.answer("g", str(trace.cycles - 30))
        await user.press("space")
        async with asyncio.timeout(30):
            while user.cursor.position.cycle < trace.cycles:
                await asyncio.sleep(0.05)
        assert "This is the last event" in await user.press("end", "right")


def test_the_views_of_the_chip(record):
    @use(record(scenarios.stream, stride=12, values=False))
    async def _(user):
        assert "this core: 16 KiB" in await user.press("c")
        assert "Chip: utilisation" in await user.press("c")
        screen = await user.press("c")
        assert re.search(r"bank  0 ▆+·* +[89]\d%", screen)
        assert re.search(r"bank  1 ·+ +0%", screen)
        assert "busiest link: 0%" not in await user.press("c")
        assert "busiest link: 0%" in await user.press("c")


def test_without_colour_letters_tell_the_waits_apart(record, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    @use(record(scenarios.relay), SMALL)
    async def _(user):
        screen = await user.press("l", "s", "left", "left", "left", "h")
        assert re.search(r" 0.[m#].m.m \. ", screen)
        assert "mm semaphore mm" in screen


@pytest.mark.parametrize("size", [(20, 6), SMALL])
def test_a_large_chip_on_a_small_screen(record, size):
    @use(record(scenarios.relay, device={"preset": "wormhole", "grid": [32, 32]}), size)
    async def _(user):
        user.cursor.choose_core(31, 30)
        screen = await user.press("j", "j", *"cccccc")
        assert user.cursor.core == 1023
        assert size != SMALL or re.search(r"31.*\[■\]", screen)


def test_search_tells_buffer_1_from_buffer_16(record):
    trace = record(scenarios.library("reduce"))
    cursor = Cursor(trace)
    cursor.find("Buffer 1")
    for _ in range(20):
        event = cursor.position.event
        assert trace.buffer((trace.b if trace.kind[event] == Kind.UNPACK else trace.a)[event]).slot == 1
        cursor.next_match(-1)


def test_view_says_what_it_needs(record, tmp_path, capsys):
    assert main(["view", str(record(scenarios.relay).path)]) == 2
    assert "needs a terminal" in capsys.readouterr().err
    ts.Session(trace=tmp_path / "empty.trace").close()
    assert main(["view", str(tmp_path / "empty.trace")]) == 2
    assert "holds no events" in capsys.readouterr().err
