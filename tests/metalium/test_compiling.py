"""Compiling: the compiler's own errors, the cache, and what happens without the extra."""

import subprocess
import sys

import pytest

import tilesim as ts
from tests.metalium.cases import MOVER, case, run
from tilesim.metalium import toolchain


def test_a_compile_error_is_the_compilers_own(tmp_path):
    (source := tmp_path / "wrong.cpp").write_text("void kernel_main() {\n    cb_wait_frnt(0, 1);\n}\n")
    with pytest.raises(ts.InputError) as caught, ts.Session("wormhole") as session:
        run(session, reader=ts.CppKernel(source))
    assert caught.value.code == "compile_error"
    assert f"{source}:2:5: error: use of undeclared identifier 'cb_wait_frnt'" in caught.value.message


def test_a_kernel_is_compiled_again_only_when_a_file_that_it_reads_changes(tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "my kernels").mkdir()
    (folder / "say.cpp").write_text('#include "word.h"\nvoid kernel_main() { DPRINT("{}", WORD); }')
    zig, calls = toolchain.zig, []
    monkeypatch.setattr(toolchain, "zig", lambda *args, **kwargs: calls.append(args) or zig(*args, **kwargs))
    for word, is_compiled in (1, True), (1, False), (2, True):
        (folder / "word.h").write_text(f"#define WORD {word}")
        calls.clear()
        with ts.Session("wormhole") as session:
            run(session, reader=ts.CppKernel(folder / "say.cpp"))
        assert capsys.readouterr().out.endswith(f"] {word}\n") and bool(calls) == is_compiled


def test_a_missing_file_or_a_wrong_argument_is_named():
    with pytest.raises(ts.InputError, match=r"There is no kernel nowhere\.cpp"):
        ts.CppKernel("nowhere.cpp")
    with pytest.raises(ts.InputError, match="'seven' gives none"), ts.Session("wormhole") as session:
        run(session, reader=case(MOVER, "print", "seven"))


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(toolchain, "find_spec", lambda name: None)
    with pytest.raises(ts.InputError, match=r"pip install 'tilesim\[metalium\]'"):
        toolchain.zig_folder.__wrapped__()


def test_the_command_line_starts_without_importing_any_of_this():
    script = "import sys, tilesim.cli.app; print([name for name in sys.modules if 'metalium' in name])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
