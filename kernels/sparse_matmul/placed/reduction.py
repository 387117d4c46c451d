"""Turns each core's vertices into its compute and writer lists, with the reduce that follows them.

For each output, rank 0 is its owner and the other cores with partials follow in order. Every message has
its own slot in the receiver's inbox, so a send waits for nothing, and a round waits only for earlier ones.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import tilesim as ts

from .feeds import Feed
from .protocol import CARRY, INBOX, KEPT, OUT, OUTBOX, ROUNDS, SEND, STORE, SUM, TERM

_route = cache(ts.reduce_route)


@dataclass
class Sums:
    """What one core does after its operands have arrived."""

    compute_words: list[int] = field(default_factory=list)
    writer_words: list[int] = field(default_factory=list)
    carried: list[int] = field(default_factory=list)  # pages of running sums, which head the inbox
    arrivals: list[int] = field(default_factory=list)  # how many partials, in each round
    kept: int = 0
    sent: int = 0
    stored: int = 0

    @property
    def inbox(self) -> int:
        return len(self.carried) + sum(self.arrivals)

    @property
    def reader_words(self) -> list[int]:
        return [len(self.carried), len(self.arrivals), *self.carried, *self.arrivals]


@dataclass(slots=True)
class _Member:
    """A core's part in the reduce of one output."""

    vertices: int = 0
    round: int = ROUNDS  # in which it sends; an owner comes after every round
    writer_word: int = 0
    inbox_slots: list[int] = field(default_factory=list)
    kept_slots: list[int] = field(default_factory=list)

    @property
    def is_direct(self) -> bool:
        """Whether there is nothing to add to its one vertex, which can then leave at once."""
        return self.vertices == 1 and not self.inbox_slots


def taking_part(feeds: list[Feed], owners: list[int]) -> list[int]:
    """The cores that run a pass's command, in rank order."""
    return sorted({*owners, *(core for core, feed in enumerate(feeds) if any(feed.windows))})


def plan_sums(feeds: list[Feed], owners: list[int], pages: list[int], form: str, carries: bool) -> list[Sums]:
    """Output n is stored in `pages[n]` by core `owners[n]`, which adds its running sum if it `carries`."""
    sums = [Sums() for _ in feeds]
    members: list[defaultdict[int, _Member]] = [defaultdict(_Member) for _ in feeds]  # by core, then output
    ranks = [[owner] for owner in owners]
    for core, feed in enumerate(feeds):
        for multiply in feed.multiplies:
            output = multiply.vertex.output
            members[core][output].vertices += not multiply.continues
            if core not in (owners[output], ranks[output][-1]):
                ranks[output].append(core)

    for output, (owner, page) in enumerate(zip(owners, pages, strict=True)):
        members[owner][output].writer_word = STORE.pack(False, page)
        if carries:
            members[owner][output].inbox_slots.append(sums[owner].inbox)
            sums[owner].carried.append(page)

    group = {core: rank for rank, core in enumerate(taking_part(feeds, owners))}
    for round_, output, sender, receiver in sorted(_messages(ranks, form)):
        slot, arrivals = sums[receiver].inbox, sums[receiver].arrivals
        arrivals += [0] * (round_ + 1 - len(arrivals))
        arrivals[round_] += 1
        members[receiver][output].inbox_slots.append(slot)
        members[sender][output].round = round_
        members[sender][output].writer_word = SEND.pack(True, group[receiver], round_, slot)

    for each in zip(sums, feeds, members, strict=True):
        _write_lists(*each)
    return sums


def _messages(ranks: list[list[int]], form: str) -> list[tuple[int, int, int, int]]:
    """The round, output, sender and receiver of every partial that travels."""
    messages = []
    for output, cores in enumerate(ranks):
        for rank in range(1, len(cores)):
            _, send = _route(rank, len(cores), form)
            assert send
            messages.append((send[1], output, cores[rank], cores[send[0]]))
    return messages


def _write_lists(sums: Sums, feed: Feed, members: dict[int, _Member]) -> None:
    def leave(member: _Member) -> int:
        sums.writer_words.append(member.writer_word)
        if member.round == ROUNDS:
            sums.stored += 1
            return OUT
        sums.sent += 1
        return OUTBOX

    resumes = False
    for vertex, words, slides, continues in feed.multiplies:
        member = members[vertex.output]
        target = CARRY if continues else leave(member) if member.is_direct else KEPT
        if target == KEPT:
            member.kept_slots.append(sums.kept)
            sums.kept += 1
        sums.compute_words += [SUM.pack(len(words), target, False, resumes, *slides), *words]
        resumes = continues

    waiting = (member for member in members.values() if not member.is_direct)
    for member in sorted(waiting, key=lambda member: (member.round, member.inbox_slots[-1:])):
        terms = [TERM.pack(slot, KEPT) for slot in member.kept_slots]
        terms += [TERM.pack(slot, INBOX) for slot in member.inbox_slots]
        sums.compute_words += [SUM.pack(len(terms), leave(member), True, False, False, False), *terms]
