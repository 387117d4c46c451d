"""Whether the same product would be faster with the pattern ignored."""

import tilesim as ts
from tilesim.blocked import Product, Rates, plan_product

from .params import TILE
from .problem import Problem, tile_bytes, tiles_in


def faster_dense_cycles(problem: Problem, cycles: int) -> int | None:
    """The `matmul` workload's time for this shape, format and fidelity, if that is less than `cycles`."""
    format, fidelity = problem.params.format, problem.params.math_fidelity
    device, rates, (m, k, n) = problem.device, Rates(problem.device), map(tiles_in, problem.shape)
    multiplying = m * k * n * rates.math_cycles(fidelity) / device.core_count
    moving = rates.peak_memory_cycles((m * k + k * n + m * n) * tile_bytes(format))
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
