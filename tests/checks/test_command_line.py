import json

from tilesim.cli import main

WORKLOAD = """\
import numpy as np
import tilesim as ts

async def reader(k, src):
    k.noc_async_read_page(0, src, k.get_write_ptr(0))

def run(session, params, rng):
    src = session.tensor(np.ones((32, 32)))
    loaded = session.load(ts.Program("p", reader=reader, buffers=[ts.Buffer(0, 1, "bfloat16")]))
    loaded.submit("p", group=session.device.cores, args=[src])
    return ts.Outcome(src.read, np.ones((32, 32)), tolerance=0)
"""


def test_a_fault_on_every_core_is_one_message_and_status_1(tmp_path, capsys):
    (tmp_path / "leaky.py").write_text(WORKLOAD)
    job = tmp_path / "job.yaml"
    job.write_text("device: blackhole\nworkload: leaky.py\n")

    assert main(["run", str(job)]) == 1
    message = capsys.readouterr().err
    assert message.count("still in flight") == 1
    assert "leaky.py:5" in message
    assert "Traceback" not in message

    assert main(["run", str(job), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["error"]["code"] == "in_flight"
    assert main(["run", str(job), "--no-checks"]) == 0
