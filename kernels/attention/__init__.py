"""FlashAttention, for a prefill or for one step of decoding, by the plans of TT-Metalium's own."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import bounds

from . import compute, dataflow
from .params import Params
from .plan import ROUNDS, Plan, Tensors, buffers
from .reference import work_out

__all__ = ["Params", "run"]


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    plan = Plan(params, session.device)
    out = session.empty(plan.q_shape, params.format, memory=params.memory, name="out")
    given: list[NDArray[np.float32]] = []

    def draw(name: str, shape: tuple[int, ...], format: str, memory: str) -> ts.Tensor:
        session.empty(shape, format, memory=memory, name=name).free()  # refuses one that is too large to draw
        given.append(np.broadcast_to(rng.standard_normal(shape if session.values else (), np.float32), shape))
        return session.tensor(given[-1], format, memory=memory, name=name)

    q = draw("q", plan.q_shape, params.format, params.memory)
    k, v = (draw(name, plan.kv_shape, params.kv_format or params.format, params.kv_memory) for name in "kv")
    tensors = Tensors(q, k, v, out)
    program = ts.Program(
        "attention",
        reader=dataflow.reader,
        compute=compute.compute,
        writer=dataflow.writer,
        buffers=buffers(plan, tensors),
        semaphores=[0] * ROUNDS,
        math_fidelity=params.math_fidelity,
        fp32_dest_acc_en=params.fp32_dest_acc_en,
    )
    loaded = session.load(program)
    loaded.wait(loaded.submit("attention", group=plan.cores, args=[plan, tensors]))
    loaded.stop()

    shape = plan.q_shape if params.mode == "prefill" else (params.batch, params.heads, params.head_size)
    steps = [sum(len(task.chunks) for task in plan.tasks(rank)) for rank in range(len(plan.cores))]
    return ts.Outcome(
        lambda: out.read().reshape(shape),
        bounds.Enclosure(shape, partial(work_out, plan, session.device, *given)),
        facts={"cores_used": len(plan.cores), "most_steps_on_a_core": max(steps)},
    )
