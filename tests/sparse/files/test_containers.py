"""Compression, archives, paths, and the limits under a memory cap."""

import bz2
import gzip
import io
import lzma
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tilesim.errors import InputError
from tilesim.sparse.files import read_matrix

ROOT = Path(__file__).parents[3]
BANNER = b"%%MatrixMarket matrix coordinate real general\n"
SEVEN, EIGHT = BANNER + b"1 1 1\n1 1 7\n", BANNER + b"1 1 1\n1 1 8\n"


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def npy_header(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return header.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "download").write_bytes(data)
        return read_matrix(tmp_path / "download")

    return read


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("archive", [tar_of, zip_of])
def test_a_suitesparse_download_is_read_in_place(read, tmp_path, compress, archive):
    files = {"w/w_b.mtx": EIGHT, "w/._w.mtx": b"\0", "w/w.mtx": SEVEN, "w/w_names.txt": b"x"}
    assert read(compress(archive(files))).sum() == 7
    assert os.listdir(tmp_path) == ["download"]


@pytest.mark.parametrize("archive", [tar_of, zip_of])
def test_which_member_is_read(read, archive):
    assert read(archive({"README": b"", "../any.mtx.gz": gzip.compress(SEVEN)})).sum() == 7
    with pytest.raises(InputError, match=r"2 matrices \('a.mtx', 'b.mtx'\)"):
        read(archive({"a.mtx": SEVEN, "b.mtx": EIGHT}))
    with pytest.raises(InputError, match="holds no matrix"):
        read(archive({"w/w.rb": b""}))
    with pytest.raises(InputError, match=r"download \(a.mtx\), line 3"):
        read(archive({"a.mtx": SEVEN.replace(b"7", b"x")}))


@pytest.mark.parametrize(
    "whole",
    [
        gzip.compress(tar_of({"a.mtx": SEVEN})),
        bz2.compress(SEVEN),
        zip_of({"a.mtx": SEVEN}),
        npy_header((1,)) + bytes(8),
    ],
    ids=["tgz", "bz2", "zip", "npy"],
)
def test_a_download_cut_short_anywhere_is_refused(read, whole):
    for length in range(len(whole)):
        with pytest.raises(InputError, match="download"):
            read(whole[:length])


def test_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "größe 1.mtx").write_bytes(SEVEN)
    os.mkfifo(tmp_path / "pipe")
    assert read_matrix("~/größe 1.mtx").sum() == 7
    for path, message in [
        ("~/größe1.mtx", "Did you mean 'größe 1.mtx'"),
        ("~", "a folder"),
        ("~/pipe", "a pipe"),
        ("a\0", "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            read_matrix(path)


CAPPED_READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from tilesim.errors import InputError
from tilesim.sparse.files import read_dense, read_matrix
for path in sys.argv[1:]:
    try:
        print((read_dense if "dense" in path else read_matrix)(path).shape)
    except InputError as error:
        print(error)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps and measures memory as Linux does")
def test_bombs_and_lying_headers_under_a_memory_cap(tmp_path):
    def tar_header(size, kind=tarfile.REGTYPE):
        member = tarfile.TarInfo("a.mtx")
        member.size, member.type = size, kind
        return member.tobuf() + bytes(2048)

    def zip_declaring(size, files):
        packed = bytearray(zip_of(files))
        struct.pack_into("<I", packed, packed.index(b"PK\1\2") + 24, size)
        return packed

    nested = SEVEN
    for _ in range(9):
        nested = gzip.compress(nested)
    large = npy_header((10**4, 10**4))
    cases = {
        "tall.mtx": (BANNER + b"99999999999 1 0", "matrix_dimension"),
        "many.mtx": (BANNER + b"9 9 99999999999", "matrix_entries"),
        "array.mtx": (BANNER.replace(b"coordinate", b"array") + b"99999 99999", "matrix_entries"),
        "lying.mtx": (BANNER + b"9 9 60000000\n1 1 1", "but 1 follow"),
        "dense.mtx": (BANNER + b"99999 99999 0", "tensor_bytes"),
        "line.mtx": (BANNER + b"1" * 2**21, "line_length"),
        "blank.mtx": (SEVEN + b"\n" * (2**24 + 2**21), "lines_without_data"),
        "many.smtx": (b"9, 9, 99999999999\n", "matrix_entries"),
        "bomb.mtx.gz": (gzip.compress(SEVEN) + gzip.compress(b"\n" * 2**23) * 400, "decompressed_bytes"),
        "nested.gz": (nested, "archive_nesting"),
        "large.tar": (tar_header(2**32), "damaged"),
        "header.tar": (tar_header(2**32, tarfile.XHDTYPE), "a tar header of"),
        "crowd.tgz": (gzip.compress(tar_header(0)[:512] * 20_000), "archive_members"),
        "large.npy": (npy_header((10**6, 10**6)), "decompressed_bytes"),
        "lying.npy": (large, "but 0 follow"),
        "bomb.npz": (zip_declaring(3 * 2**30, {"a.npy": large}), "decompressed_bytes"),
        "lying.npz": (zip_declaring(8 * 10**8 + len(large), {"a.npy": large}), "cut short"),
        "widest.mtx": (BANNER + b"1 16777216 1\n1 16777216 1", "(1, 16777216)"),
    }
    for name, (data, _) in cases.items():
        (tmp_path / name).write_bytes(data)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED_READER, *cases]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    *messages, peak_kilobytes = done.stdout.splitlines()
    for (_, expected), message in zip(cases.values(), messages, strict=True):
        assert expected in message
    assert int(peak_kilobytes) < 300_000


def test_a_short_fuzzing_run_finds_nothing():
    command = [sys.executable, ROOT / "benchmarks" / "fuzz_readers.py", "--cases", "1000"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1,000 files" in done.stdout
