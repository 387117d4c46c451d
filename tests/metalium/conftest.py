"""The kernels here need no Metalium. With TT_METAL_HOME set, they are compiled against its headers."""

import pytest


@pytest.fixture(scope="package", autouse=True)
def own_cache(tmp_path_factory):
    pytest.importorskip("ziglang")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        yield
