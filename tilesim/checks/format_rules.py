"""The formats that the matrix unit and the packer take."""

from tilesim.checks.clocks import Access
from tilesim.checks.report import Finding
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute import MatrixFunction

_LONG_EXPONENT = "bfloat16", "bfloat8_b", "bfloat4_b"


def check_operands(call: Access, function: MatrixFunction) -> None:
    buffers = [operand.buffer for operand in function.operands]
    for buffer in buffers:
        name, ignored = buffer.format.name, buffer.description.ignore
        if function.only_moves:
            pass
        elif name in ("int32", "uint32"):
            problem = f"The matrix unit takes no {name} operands, which {buffer.description} holds."
            fix = "Copy the tiles into Dst, and use the vector unit's integer calls, such as add_int_tile."
            Finding("wrong_format", problem, call, (), fix, ignored).stop()
        elif buffer.description.unpack_to_dest and name == "float32":
            problem = (
                f"{str(buffer.description).capitalize()} is marked unpack_to_dest, so its tiles bypass "
                f"the matrix unit. The card gives wrong values when `{function.name}` takes them."
            )
            fix = "Use such a buffer only with copy_tile. Leave the mark off, or add an alias that lacks it."
            Finding("wrong_format", problem, call, (), fix, ignored).stop()
        _check_exponents(call, buffer, is_mixed=any(other.format.name == "float16" for other in buffers))


def check_packing(call: Access, buffer: CircularBuffer, accumulate: bool) -> None:
    if accumulate and buffer.format.element_bytes is None:
        problem = f"The packer cannot add to {buffer.format.name} in L1, whose values share exponents."
        fix = "Add up in a bfloat16 or float32 buffer, or call pack_reconfig_l1_acc(False) first."
        Finding("wrong_format", problem, call, (), fix, buffer.description.ignore).stop()
    _check_exponents(call, buffer, is_mixed=False)


def _check_exponents(call: Access, buffer: CircularBuffer, is_mixed: bool) -> None:
    if buffer.format.name in _LONG_EXPONENT and call.job.command.loaded.arithmetic.float16:
        finding = Finding(
            "mixed_exponents",
            f"{str(buffer.description).capitalize()} holds {buffer.format.name}, but the program also "
            "has a float16 buffer. The card then reads every exponent as float16's five bits.",
            call,
            fix="Give the compute kernel's buffers formats of one family: float16 alone, or bfloat16 and the "
            "block floats. float32 goes with either.",
            ignored=buffer.description.ignore,
        )
        finding.stop() if is_mixed else finding.warn()
