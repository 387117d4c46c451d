"""Events and waits in words."""

from tilesim.quantities import byte_size, counted
from tilesim.trace.causes import need_of
from tilesim.trace.model import Trace
from tilesim.trace.schema import BARRIERS, L1, LANES, MATH, NONE, ROLES, Kind
from tilesim.trace.state import History


def lane_name(trace: Trace, lane: int) -> str:
    if lane == trace.host:
        return "host"
    role = "L1" if lane % LANES == L1 else ROLES[lane % LANES]
    return f"{role} {trace.device.coordinates(int(lane) // LANES)}"


def wanted(history: History, stall: int) -> str:
    """What a stall waits for, in words that follow "for"."""
    trace = history.trace
    need = need_of(trace, stall)
    is_math = trace.lane[stall] % LANES == MATH
    match need.reason:
        case "input" | "space" if need.buffer != NONE:
            pages = counted(need.amount or 0, "page" if need.reason == "input" else "free page")
            return f"{pages} {'of' if need.reason == 'input' else 'in'} {trace.buffer(need.buffer)}"
        case "semaphore" if need.address != NONE:
            goal = "change" if need.amount is None else f"{'reach' if need.at_least else 'be'} {need.amount}"
            return f"{history.word_name(need.address, stall)} to {goal}"
        case "reads":
            return "its reads to land"
        case "writes":
            return "its writes to finish"
        case "port":
            return "the NoC port"
        case "dst":
            return "pack to release Dst" if is_math else "math to commit Dst"
        case "pipeline":
            return "the unpacker" if is_math else "math"
    return need.reason


def route(trace: Trace, transfer: int) -> str:
    """The far end of a transfer, as its issuer sees it."""
    transfers = trace.transfers
    if transfers.group[transfer] != NONE:
        return f"to {counted(len(transfers.receivers(transfers.group[transfer])), 'core')}"
    peer = trace.device.node_name(int(transfers.peer[transfer]))
    return f"{'from' if transfers.is_read[transfer] else 'to'} {peer}"


def describe(history: History, event: int) -> str:
    """What an event does, in words that follow its lane's name."""
    trace, texts = history.trace, history.trace.texts
    kind = Kind(trace.kind[event])
    a, b, c, cycles = (int(cells[event]) for cells in (trace.a, trace.b, trace.c, trace.duration))
    match kind:
        case Kind.STALL:
            waited = "is still waiting" if b else f"waited {counted(cycles, 'cycle')}"
            return f"{waited} for {wanted(history, event)}"
        case Kind.SPEND:
            return f"spends {counted(cycles, 'cycle')}"
        case Kind.RESERVE | Kind.PUSH | Kind.WAIT | Kind.POP:
            return _PHRASES[kind].format(pages=counted(b, "page"), buffer=trace.buffer(a))
        case Kind.READ | Kind.WRITE | Kind.MULTICAST:
            return f"{kind.name.lower()}s {byte_size(c)} {route(trace, a)}"
        case Kind.ATOMIC:
            word = history.word_name(int(trace.transfers.remote_address[a]), event)
            return f"increments {word} on {trace.device.node_name(b)}"
        case Kind.BARRIER:
            return f"passes its {BARRIERS[a]} barrier"
        case Kind.SET_SEMAPHORE | Kind.WAIT_SEMAPHORE | Kind.CHANGE_WORD:
            value = f"at least {b}" if kind == Kind.WAIT_SEMAPHORE and c else b
            return _PHRASES[kind].format(word=history.word_name(a, event), value=value)
        case Kind.LOAD | Kind.STORE | Kind.COPY:
            return _PHRASES[kind].format(size=byte_size(b), address=a)
        case Kind.UNPACK:
            operands = " and ".join(str(trace.buffer(each)) for each in (b, c) if each != NONE)
            return f"unpacks {operands} for {texts[a]}"
        case Kind.COMPUTE | Kind.FUNCTION:
            first, last = (b & -b).bit_length() - 1, b.bit_length() - 1
            return f"runs {texts[a]} into Dst {first if first == last else f'{first}-{last}'}"
        case Kind.PACK | Kind.READ_VALUE:
            return _PHRASES[kind].format(buffer=trace.buffer(a), tile=b)
        case Kind.LAND:
            sender = trace.device.node_name(int(trace.transfers.issuer[a]))
            if c != NONE:
                return f"has {history.word_name(b, event)} made {c} by {sender}"
            return f"receives {byte_size(trace.transfers.size[a])} at {b:#x} from {sender}"
        case Kind.PRINT | Kind.ENTER_ZONE | Kind.LEAVE_ZONE:
            return _PHRASES[kind].format(text=" ".join(texts[a].split()))
        case Kind.LAUNCH | Kind.END | Kind.ALLOCATE | Kind.FREE:
            return _PHRASES[kind].format(number=a, text=texts[b])
        case Kind.FAULT:
            error = trace.ending.error
            return f"stops the run: {error.message.partition(chr(10))[0] if error else 'a fault'}"
    return _PHRASES[kind].format(number=a)


_PHRASES = {
    Kind.START: "starts command {number}",
    Kind.RETURN: "returns from command {number}",
    Kind.PRINT: "prints: {text}",
    Kind.ENTER_ZONE: "enters zone {text}",
    Kind.LEAVE_ZONE: "leaves zone {text}",
    Kind.RESERVE: "reserves {pages} in {buffer}",
    Kind.PUSH: "pushes {pages} to {buffer}",
    Kind.WAIT: "finds {pages} in {buffer}",
    Kind.POP: "pops {pages} from {buffer}",
    Kind.SET_SEMAPHORE: "sets {word} to {value}",
    Kind.WAIT_SEMAPHORE: "finds that {word} is {value}",
    Kind.CHANGE_WORD: "has {word} made {value}",
    Kind.LOAD: "loads {size} at {address:#x}",
    Kind.STORE: "stores {size} at {address:#x}",
    Kind.COPY: "copies {size} to {address:#x}",
    Kind.READ_VALUE: "reads a value of {buffer}",
    Kind.ACQUIRE_DST: "acquires Dst",
    Kind.COMMIT_DST: "commits Dst",
    Kind.TAKE_DST: "takes Dst",
    Kind.PACK: "packs Dst {tile} into {buffer}",
    Kind.RELEASE_DST: "releases Dst",
    Kind.LAUNCH: "has launched command {number} ({text})",
    Kind.END: "sees command {number} ({text}) end",
    Kind.ALLOCATE: "allocates {text}",
    Kind.FREE: "frees {text}",
}
