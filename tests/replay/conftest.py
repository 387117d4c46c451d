import json

import pytest

from tests.replay.recordings import DEVICE
from tilesim.cli import main


@pytest.fixture
def replay(tmp_path, capsys):
    (tmp_path / "device.yaml").write_text(DEVICE)

    def run(events, *options, status=0, device=str(tmp_path / "device.yaml")):
        path = tmp_path / "noc.json"
        path.write_bytes(events if isinstance(events, bytes) else json.dumps(events).encode())
        assert (
            main(["replay", str(path), "--json", *(["--device", device] if device else []), *options])
            == status
        )
        return json.loads(capsys.readouterr().out)

    return run
