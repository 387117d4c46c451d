"""Telling a look at a flag from a racy load.

Both read a few words that another kernel writes in no certain order. They differ in what the kernel does
next: a poll looks again until the value has changed. If its first look is enough, it still tests the value.
So such a load is only a suspect, and is reported if its kernel returns without having done either.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilesim.checks.clocks import Access, Actor
from tilesim.checks.report import Finding
from tilesim.checks.watched import watch_tests
from tilesim.checks.words import Word
from tilesim.engine.control import Job

_WORDS_REMEMBERED = 64


@dataclass
class _Suspect:
    words: list[Word]
    race: Finding
    written_at: int
    looked_since: bool  # the kernel has looked at the words since that cycle


class Polls:
    def __init__(self) -> None:
        self.suspects: dict[Actor, list[_Suspect]] = {}
        self._loaded: defaultdict[Actor, dict[int, tuple[bytes, int]]] = defaultdict(dict)  # with ticks
        self._polling: dict[Actor, Job] = {}  # the last of its kernels that was found to poll

    def suspect(self, look: Access, write: Access, words: list[Word], race: Finding) -> None:
        actor, came_last = look.actor, look.cycle >= write.cycle
        if came_last or self._polling.get(actor) is not look.job:
            if actor.processor.busy and actor.job is look.job:
                self.suspects.setdefault(actor, []).append(_Suspect(words, race, write.cycle, came_last))
            else:
                race.stop()

    def looked(self, actor: Actor, word: Word, tested: bool) -> None:
        for suspect in self.suspects.get(actor, ()):
            suspect.looked_since |= word in suspect.words and actor.processor.now >= suspect.written_at
        if tested:
            self._acquit(actor, word)

    def watcher(self, load: Access, address: int, data: bytes) -> Callable[[Any], Any] | None:
        """What to pass a short load's value through, if it matters whether the kernel tests it."""
        actor, loaded = load.actor, self._loaded[load.actor]
        before, tick = loaded.get(address, (None, 0))
        is_repeat = before == data
        if len(loaded) == _WORDS_REMEMBERED:
            loaded.clear()
        loaded[address] = data, actor.clock[actor.slot]
        if tick == load.began:  # it has not stored, sent, pushed or popped since its last look
            self._tested(actor, is_repeat)
        if actor in self.suspects or (is_repeat and self._polling.get(actor) is not actor.job):
            return partial(watch_tests, partial(self._tested, actor, is_repeat))
        return None

    def review(self, actor: Actor) -> None:
        """The kernel has returned, or never will."""
        for suspect in self.suspects.pop(actor, ()):
            if suspect.looked_since or self._polling.get(actor) is not actor.job:
                suspect.race.stop()

    def _tested(self, actor: Actor, is_repeat: bool) -> None:
        if is_repeat:
            self._polling[actor] = actor.job
        self._acquit(actor)

    def _acquit(self, actor: Actor, word: Word | None = None) -> None:
        """A wait for one word says nothing of a load of another."""
        suspects = self.suspects.pop(actor, ())
        if remaining := [
            each for each in suspects if not each.looked_since or word not in (None, *each.words)
        ]:
            self.suspects[actor] = remaining
