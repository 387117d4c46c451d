"""Whether the same product would be faster with the pattern ignored."""

import tilesim as ts
from tilesim.blocked import Product, plan_product

from .params import TILE
from .problem import Problem, tile_bytes
from .rates import dram_cycles, math_cycles


def faster_dense_cycles(problem: Problem, device: ts.DeviceSpec, cycles: int) -> int | None:
    """The `matmul` workload's time for this shape, format and fidelity, if that is less than `cycles`."""
    format, fidelity = problem.params.format, problem.params.math_fidelity
    m, k, n = (-(-side // TILE) for side in problem.shape)
    multiplying = m * k * n * math_cycles(device, fidelity) / device.core_count
    moving = dram_cycles(device, (m * k + k * n + m * n) * tile_bytes(format))
    if device.launch.command_cycles + max(multiplying, moving) >= cycles:
        return None

    ts.show_progress("Timing a dense product")
    try:
        plan = plan_product(
            device, (m, k, n), format=format, math_fidelity=fidelity, fp32_dest_acc_en=format == "float32"
        )
        with ts.Session(device, values=False, checks=False) as session:
            out, a, b = (session.empty((r * TILE, c * TILE), format) for r, c in ((m, n), (m, k), (k, n)))
            run = session.load(Product(plan, in0=a, in1=b, out=out).program("matmul"))
            return run.wait(run.submit("matmul", group=plan.group), cycles - 1).cycles
    except ts.InputError:  # the dense operands do not fit
        return None
    except ts.KernelError as error:
        if error.code != "cycle_limit":
            raise
        return None
