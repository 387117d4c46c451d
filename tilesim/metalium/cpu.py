"""An RV32IM processor, which runs a batch of a kernel's instructions and lists what they did.

A call on the simulator gives the kernel no answer, so the processor runs on past it. It stops when it comes
to L1, which the engine must first bring up to date. So a batch is some loads and stores, and then some calls.

It also follows each loaded value through the registers, to say which loads *steered* the kernel: reached a
branch, an address or a call. Only those can be a poll, or act on bytes that nothing has written.
"""

from enum import IntEnum

import numpy as np
from numba import njit
from numpy.typing import NDArray

CODE, PRIVATE = 0xFFA0_0000, 0xFFB0_0000  # where instructions are, and the stack and variables
STACK_BYTES = 0x8000
MOST_ACCESSES, MOST_WORDS, MOST_ARGUMENTS = 4096, 2048, 64  # of a batch, and of a call
RUN_WORDS = 5  # in the account of a run of bytes: its kind, site, address, size and number of accesses
LOADED, STEERED, STORED = range(3)
MOVED_POINTER, MISSING_ARGUMENT = 1, 2  # the names of two calls that the processor makes up

_BATCH_INSTRUCTIONS = 2**20
_MASK, _SIGN = 2**32 - 1, 2**31
_TRAPS = 0x0010_0073, 0xC000_1073  # ebreak and unimp
# Cycles beyond the first, from the description of the baby RISC-V cores in tt-isa-documentation.
_JUMP, _MULTIPLY, _PRIVATE_LOAD, _SHORTEST_DIVISION = 1, 1, 1, 5


class Stop(IntEnum):
    FULL = 0
    LOAD = 1  # the next instruction loads from ADDRESS in L1
    QUESTION = 2  # the last call needs an answer in a0
    WILD_ACCESS = 3
    MISALIGNED = 4
    WILD_JUMP = 5
    BREAK = 6
    ILLEGAL = 7


# The state is one array: 32 registers, then where each one's value came from, and then these.
PC, SITE, CYCLES, ADDRESS, CALLS_END, RUNS_END, L1_LOAD_CYCLES = range(64, 71)
POINTERS, POINTERS_END, MISSING, MISSING_END, COMMON_MISSING = range(71, 76)  # places in private memory
CALLS = 80
RUNS = CALLS + MOST_WORDS + MOST_ARGUMENTS + 16
STORED_BYTES = RUNS + RUN_WORDS * MOST_ACCESSES
_ORIGIN, _LOG = 32, STORED_BYTES + MOST_ACCESSES // 2
_STEERS = _LOG + MOST_ACCESSES
STATE_WORDS = _STEERS + MOST_ACCESSES

Words = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Marks = NDArray[np.int32]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def run(code: NDArray[np.int32], s: Words, private: Bytes, l1: Bytes, marks: Marks, may_load: bool) -> int:
    """Run a batch. `code` has a row for each instruction: its word, its site or -1, and whether it costs.

    L1 is only read. `marks` is zero between batches. Within one, it has a word for each byte of L1 that was
    touched: 256 plus the value stored, or else 512 times the number of the store that the load followed.
    Each call is listed as its number of words, the cycles before it, its site, its name and its arguments.
    """
    pc, site, cycles, stores, accesses, end, stop = s[PC], s[SITE], 0, 1, 0, CALLS, Stop.FULL
    for _ in range(_BATCH_INSTRUCTIONS):
        row = (pc - CODE) >> 2
        if pc & 3 or not 0 <= row < len(code):
            s[ADDRESS], stop = pc, Stop.WILD_JUMP
            break
        if end > CALLS + MOST_WORDS:
            break
        word, is_charged = np.int64(code[row, 0]), code[row, 2]
        if code[row, 1] >= 0:
            site = code[row, 1]
        opcode, rd, kind = word & 127, word >> 7 & 31, word >> 12 & 7
        rs1, rs2 = word >> 15 & 31, word >> 20 & 31
        a, b, origin, steering = s[rs1], s[rs2], s[_ORIGIN + rs1], 0
        value, following, cost = 0, pc + 4, 1
        if opcode == 0x13:
            value = _arithmetic(kind, kind == 5 and word >> 30 & 1 != 0, a, word >> 20 & _MASK)
        elif opcode == 0x33:
            origin = origin or s[_ORIGIN + rs2]
            if word >> 25 == 1:
                value = _multiply(kind, a, b)
                cost += _MULTIPLY if kind < 4 else _division_cycles(a, b)
            else:
                value = _arithmetic(kind, word >> 30 & 1 != 0, a, b)
        elif opcode == 0x03 or opcode == 0x23:
            is_store, size, steering = opcode == 0x23, 1 << (kind & 3), origin
            address = a + (word >> 25 << 5 | rd if is_store else word >> 20) & _MASK
            s[ADDRESS], origin = address, 0
            if address & size - 1:
                stop = Stop.MISALIGNED
                break
            if 0 <= address - PRIVATE <= len(private) - size:
                offset = address - PRIVATE
                for byte in range(size):
                    value |= np.int64(private[offset + byte]) << 8 * byte
                if is_store:
                    for byte in range(size):
                        private[offset + byte] = b >> 8 * byte & 255
                    if not is_charged:  # it is listing a call's arguments
                        steering = steering or s[_ORIGIN + rs2]
                    elif s[POINTERS] <= address < s[POINTERS_END]:
                        s[end : end + 7] = 7, 0, site, MOVED_POINTER, address - s[POINTERS], value, b
                        end += 7
                else:
                    cost += _PRIVATE_LOAD
                    if s[MISSING] <= address < s[MISSING_END] or address >= s[COMMON_MISSING]:
                        origin = -1 - site
            elif address + size > len(l1):
                stop = Stop.WILD_ACCESS
                break
            elif end > CALLS or accesses == MOST_ACCESSES or not (is_store or may_load):
                stop = Stop.FULL if is_store else Stop.LOAD
                break
            else:
                cost, is_own = 0, True
                if is_store:
                    stores += 1
                    for byte in range(size):
                        marks[address + byte] = 256 | b >> 8 * byte & 255
                elif (
                    marks[address] == stores << 9
                ):  # nothing has happened since the last look, so it is a poll
                    stop = Stop.LOAD
                    break
                else:
                    for byte in range(size):
                        mark = marks[address + byte]
                        if mark & 256:
                            value |= np.int64(mark & 255) << 8 * byte
                        else:
                            value |= np.int64(l1[address + byte]) << 8 * byte
                            marks[address + byte], is_own = stores << 9, False
                if is_own and not is_store:
                    cycles += s[L1_LOAD_CYCLES]
                else:
                    s[_LOG + accesses] = (
                        (STORED if is_store else LOADED) << 60 | site << 35 | address << 3 | size
                    )
                    s[_STEERS + accesses] = 0
                    accesses = origin = accesses + 1
            if is_store:
                rd = 0
            elif kind < 2:
                value = (value ^ 1 << 8 * size - 1) - (1 << 8 * size - 1)
        elif opcode == 0x63:
            steering, rd = origin, 0
            if s[_ORIGIN + rs2] > 0:
                s[_STEERS + s[_ORIGIN + rs2] - 1] = 1
            else:
                steering = steering or s[_ORIGIN + rs2]
            holds = a == b if kind < 2 else a ^ _SIGN < b ^ _SIGN if kind < 6 else a < b
            if holds != (kind & 1 != 0):
                following = pc + (word >> 31 << 12 | word << 4 & 0x800 | word >> 20 & 0x7E0 | word >> 7 & 30)
                cost += _JUMP
        elif opcode == 0x37 or opcode == 0x17:
            value, origin = (word & -0x1000) + (pc if opcode == 0x17 else 0), 0
        elif opcode == 0x6F:
            value, origin, cost = following, 0, 1 + _JUMP
            following = pc + (word >> 31 << 20 | word & 0xFF000 | word >> 9 & 0x800 | word >> 20 & 0x7FE)
        elif opcode == 0x67:
            value, steering, origin, cost = following, origin, 0, 1 + _JUMP
            following = a + (word >> 20) & _MASK - 1
        elif word == 0x73:
            length, offset = abs((s[11] ^ _SIGN) - _SIGN), s[10] - PRIVATE
            if not (0 < length <= MOST_ARGUMENTS and 0 <= offset <= len(private) - 8 * length):
                stop = Stop.ILLEGAL
                break
            s[end : end + 3] = 3 + length, cycles, site
            s[end + 3 : end + 3 + length] = private[offset : offset + 8 * length].view(np.int64)
            end, cycles, cost = end + 3 + length, 0, 0
            if s[11] & _SIGN:
                pc, stop = following, Stop.QUESTION
                break
        elif opcode == 0x0F:
            rd = 0  # a fence
        else:
            s[ADDRESS], stop = word & _MASK, Stop.BREAK if word & _MASK in _TRAPS else Stop.ILLEGAL
            break
        if steering > 0:
            s[_STEERS + steering - 1] = 1
        elif steering < 0:
            s[end : end + 4] = 4, 0, -1 - steering, MISSING_ARGUMENT
            s[_ORIGIN : _ORIGIN + 32], end = 0, end + 4
        if rd:
            s[rd], s[_ORIGIN + rd] = value & _MASK, origin
        pc, cycles = following, cycles + cost * is_charged
    s[PC], s[SITE], s[CYCLES], s[CALLS_END] = pc, site, cycles, end
    s[RUNS_END] = _runs(s, accesses, marks) if accesses else RUNS
    for register in range(_ORIGIN, _ORIGIN + 32):
        s[register] = min(s[register], 0)
    return stop.value


@njit(cache=True)  # type: ignore[untyped-decorator]
def _runs(s: Words, accesses: int, marks: Marks) -> int:
    """Join the accesses that one line made to neighbouring bytes, loads first. Gives their end."""
    log, end = s[_LOG : _LOG + accesses], RUNS
    for index in range(accesses):
        log[index] |= s[_STEERS + index] << 60
    log.sort()
    for access in log:
        kind, site, address, size = access >> 60, access >> 35 & 2**25 - 1, access >> 3 & _MASK, access & 7
        last = s[end - RUN_WORDS : end]
        if end > RUNS and last[0] == kind and last[1] == site and address <= last[2] + last[3]:
            last[3] = max(last[3], address + size - last[2])
            last[4] += 1
        else:
            s[end : end + RUN_WORDS] = kind, site, address, size, 1
            end += RUN_WORDS
    stored, length = s[STORED_BYTES:_LOG].view(np.uint8), 0
    for run in range(RUNS, end, RUN_WORDS):
        for mark in marks[s[run + 2] : s[run + 2] + s[run + 3] * (s[run] == STORED)]:
            stored[length], length = mark & 255, length + 1
    for run in range(RUNS, end, RUN_WORDS):
        marks[s[run + 2] : s[run + 2] + s[run + 3]] = 0
    return end


@njit(cache=True)  # type: ignore[untyped-decorator]
def _arithmetic(kind: int, is_alternative: bool, a: int, b: int) -> int:
    if kind == 0:
        return a - b if is_alternative else a + b
    if kind == 1:
        return a << (b & 31)
    if kind == 2:
        return int(a ^ _SIGN < b ^ _SIGN)
    if kind == 3:
        return int(a < b)
    if kind == 5:
        return ((a ^ _SIGN) - _SIGN if is_alternative else a) >> (b & 31)
    return a ^ b if kind == 4 else a | b if kind == 6 else a & b


@njit(cache=True)  # type: ignore[untyped-decorator]
def _multiply(kind: int, a: int, b: int) -> int:
    if kind in (1, 2, 4, 6):
        a = (a ^ _SIGN) - _SIGN
    if kind in (1, 4, 6):
        b = (b ^ _SIGN) - _SIGN
    if kind < 4:
        return a * b >> 32 if kind else a * b
    if b == 0:
        return -1 if kind < 6 else a
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return quotient if kind < 6 else a - quotient * b


@njit(cache=True)  # type: ignore[untyped-decorator]
def _division_cycles(dividend: int, divisor: int) -> int:
    """The divider takes a cycle for each of the dividend's bits, except by 0 or 1."""
    bits = 0
    while dividend >> bits:
        bits += 1
    return 1 if divisor < 2 else max(bits, _SHORTEST_DIVISION)
