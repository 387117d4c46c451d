"""FlashAttention, for a prefill or for one step of decoding, by the plans of TT-Metalium's own."""

from functools import partial

import numpy as np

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
    given = [
        np.broadcast_to(rng.standard_normal(shape if session.values else (), np.float32), shape)
        for shape in (plan.q_shape, plan.kv_shape, plan.kv_shape)
    ]
    q = session.tensor(given[0], params.format, memory=params.memory, name="q")
    k, v = (
        session.tensor(values, params.kv_format or params.format, memory=params.kv_memory, name=name)
        for values, name in zip(given[1:], "kv", strict=True)
    )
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
