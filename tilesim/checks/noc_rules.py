"""The uses of a NoC port that hang a card, or that send bytes where the kernel did not mean them to go."""

from collections.abc import Sequence

from tilesim.checks.clocks import CALL, Access, Actor
from tilesim.checks.report import Finding
from tilesim.checks.segments import Segments
from tilesim.engine.control import Command
from tilesim.engine.memory import Node
from tilesim.engine.noc import Increment, Multicast, Read, Transfer, Write

_CALLS = {Read: "noc_async_read", Write: "noc_async_write"}


class PortRules:
    """One kernel's use of one NoC. While it `is_quiet`, a read has nothing to be checked for."""

    __slots__ = ("_clobbered", "_first", "_link", "_noc", "_states", "is_quiet", "rival")

    def __init__(self, noc: int) -> None:
        self.is_quiet = False
        self.rival: PortRules | None = None  # the same NoC's, for the core's other kernel
        self._noc = noc
        self._first: Access | None = None  # of this kernel's transfers
        self._link: tuple[Access, set[int]] | None = None  # an open one, and its receivers
        self._states: dict[type[Transfer], tuple[Access, Node]] = {}
        self._clobbered: dict[type[Transfer], Access] = {}

    def set_state(self, actor: Actor, kind: type[Transfer], peer: Node) -> None:
        self._states[kind] = Access(actor, CALL), peer
        self._clobbered.pop(kind, None)
        self.is_quiet = False

    def check(self, actor: Actor, transfer: Transfer) -> None:
        if not (self._first and self._first.job is actor.job):
            self._first = Access(actor, CALL)
            self._check_alone(self._first)
        if self._link or (isinstance(transfer, Multicast) and transfer.linked):
            self._check_link(Access(actor, CALL), transfer)
        if self._states:
            self._check_state(actor, transfer)
        self.is_quiet = not (self._link or Read in self._states)

    def finish(self) -> None:
        link, self._link, self.is_quiet = self._link, None, False
        self._states.clear()
        if link:
            problem = f"The kernel returns with this link still open, which hangs NoC {self._noc}."
            fix = "End the run of linked multicasts with one that is not linked."
            Finding("open_link", problem, link[0], fix=fix).stop()

    def _check_alone(self, first: Access) -> None:
        other = self.rival and self.rival._first
        if (
            other
            and other.job.command is first.job.command
            and not first.job.command.loaded.program.dynamic_noc
        ):
            reader, writer = sorted((first, other), key=lambda access: access.actor.slot)
            Finding(
                "shared_noc",
                f"A core's reader and writer both use NoC {self._noc}. Each counts only its own transfers, "
                "so on a card their barriers can hang.",
                writer,
                [("The reader's first transfer on it", reader)],
                "Keep each to a NoC of its own, or make the program with dynamic_noc=True.",
            ).warn()

    def _check_link(self, call: Access, transfer: Transfer) -> None:
        link, self._link, own = self._link, None, call.actor.processor.core.index
        receivers = set(transfer.targets) - {own} if isinstance(transfer, Multicast) else None
        if link and receivers != link[1]:
            what = "multicast goes to other cores" if receivers is not None else "transfer starts"
            Finding(
                "open_link",
                f"This {what} while a linked multicast is open on NoC {self._noc}, which hangs the card.",
                call,
                [("The linked multicast", link[0])],
                "Close the link first, with a multicast to the same cores that is not linked.",
            ).stop()
        if isinstance(transfer, Multicast) and transfer.linked:
            self._link = call, receivers or set()

    def _check_state(self, actor: Actor, transfer: Transfer) -> None:
        # Increments and single words have registers of their own, except in the dynamic mode.
        is_word = isinstance(transfer, Increment | Write) and transfer.size == 4 and not transfer.uses_state
        kind = Write if isinstance(transfer, Write) else Read
        is_inline = isinstance(transfer, Write) and transfer.inline
        if (
            is_word and (is_inline or not actor.job.command.loaded.program.dynamic_noc)
        ) or kind not in self._states:
            return
        set_at, peer = self._states[kind]
        if not transfer.uses_state:
            if transfer.peer is peer and not isinstance(transfer, Multicast):
                self._clobbered.pop(kind, None)
            else:
                self._clobbered[kind] = Access(actor, CALL)
        elif kind in self._clobbered:
            Finding(
                "state_clobbered",
                f"This relies on the state set for {peer.name}, but another call has since used the same "
                "registers. The card would go to that call's peer.",
                Access(actor, CALL),
                [("The state was set at", set_at), ("It was replaced at", self._clobbered[kind])],
                f"Call {_CALLS[kind]}_set_state again after the other call.",
            ).stop()


def check_receivers(
    call: Access, multicast: Multicast, active: list[Command], shadows: Sequence[Segments]
) -> None:
    command = call.job.command
    if multicast.targets == (call.actor.processor.core.index,):
        problem = "This multicast reaches only the core that sends it. A card may hang, or send nothing."
        Finding(
            "multicast_to_self", problem, call, fix="Use noc_async_write when there is no other receiver."
        ).warn()
    for target in multicast.targets:
        node = shadows[target].node
        if node not in command.members and not any(
            c.loaded is command.loaded and node in c.members for c in active
        ):
            places = [shadows[each].segment_at(multicast.remote) for each in multicast.targets]
            tensors = {segment and segment.region.tensor for segment in places}
            if len(tensors) == 1 and None not in tensors:  # it fills the shards of one tensor
                return
            Finding(
                "multicast_outside_group",
                f"This multicast also reaches {node.name}, which is not in the command's group. "
                "It overwrites whatever that core keeps at the address.",
                call,
                fix="Send to rectangles that hold only the group's cores, one multicast to each.",
            ).warn()
            return


def check_within_page(write: Access, segments: Segments, start: int, end: int) -> None:
    """The next page in a bank, or in a core, is not the tensor's next page."""
    segment = segments.segment_at(start)
    if not (segment and (tensor := segment.region.tensor) and (stride := segment.region.page_stride)):
        return
    boundary = start + stride - (start - segment.region.start) % stride
    if boundary < end <= segment.region.end:
        page, next_page = (
            tensor._homes.index((segments.node.index, boundary - step)) for step in (stride, 0)
        )
        if next_page != page + 1:
            Finding(
                "write_past_page",
                f"This write runs {end - boundary:,} bytes past the end of page {page} of {tensor.name}. "
                f"They land in page {next_page}, which comes next in {segments.node.name}.",
                write,
                fix=f"Write each page with a call of its own, of at most {tensor.page_bytes:,} bytes.",
            ).warn()
