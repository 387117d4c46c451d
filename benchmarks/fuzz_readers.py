"""Feed mutated matrix files to the readers. Each must give a sound matrix or a one-line InputError.

    python benchmarks/fuzz_readers.py [--cases N] [--seed S]

Files are mutated before packing as well as after, so that checksums do not shield the parsers.
"""

import argparse
import bz2
import gzip
import io
import lzma
import random
import re
import signal
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.sparse

from tilesim.errors import InputError
from tilesim.sparse.files import read_dense, read_matrix

PATIENCE_SECONDS = 10
MATRIX = np.array([[1.0, 0, 2, 0], [0, 0, -3, 0], [0, 4, 0, 5], [0, 0, 0, 6]])
TEXTS = [
    b"%%MatrixMarket matrix coordinate real general\n% note\n3 4 3\n1 1 1.5D+02\n2 4 -.5\n\n3 2 7\n",
    b"%%MatrixMarket matrix coordinate integer symmetric\r\n3 3 3\r\n1 1 1\r\n2 1 3\r\n1 2 3\r\n",
    b"%%MatrixMarket matrix coordinate pattern skew-symmetric\n3 3 2\n2 1\n3 2\n",
    b"%%MatrixMarket matrix array complex hermitian\n2 2\n1 0\n2 0\n3 0\n",
    b"%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n",
    b"%%MatrixMarket vector coordinate real general\n4 2\n1 1\n4 2\n",
    "%%MatrixMarket matrix array real general\n2 1\n1\n2\n".encode("utf-16"),
    b"2 2 2\n1 1 1\n2 2 2\n",
    b"3, 4, 4\n0 1 1 4 \n2 0 1 3 \n",
]
WORDS = [
    *b"0 1 2 3 -1 1e308 1e999 nan -inf 0.5 65537 16777217 4294967296 99999999999999999999".split(),
    *b"array coordinate vector pattern complex symmetric skew-symmetric True O V2 U0 S0 f2 c8 u8".split(),
    *b"%|#|,|(|)|'|L|| |\n|\r|\0|\x1a|\x0c|\xff\xfe|\xef\xbb\xbf|\xc2\xa0".split(b"|"),
    b"9" * 400,
]


class Hang(BaseException):
    """Not an Exception, so that no reader can catch it."""


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, words = rng.randint(0, len(data)), list(re.finditer(rb"[\w.-]+", bytes(data)))
        match rng.randrange(6):
            case 0 | 1 if words:
                data[slice(*rng.choice(words).span())] = rng.choice(WORDS)
            case 2:
                data[at:at] = rng.choice([*WORDS, data[rng.randint(0, at) : at]])
            case 3:
                del data[at : at + rng.choice([1, 8, len(data)])]
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def npy_of(array):
    packed = io.BytesIO()
    np.save(packed, array)
    return packed.getvalue()


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return packed.getvalue()


def tar_of(data):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("é/é.mtx")  # a name that needs an extended header
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()[:2560]


def saved_arrays(layout):
    packed = io.BytesIO()
    scipy.sparse.save_npz(packed, scipy.sparse.csr_array(MATRIX).asformat(layout))
    packed.seek(0)
    return dict(np.load(packed))


SAVED = [saved_arrays(layout) for layout in ("csr", "csc", "coo", "bsr", "dia")]
PACKERS = [
    tar_of,
    lambda data: zip_of({"m.mtx": data}),
    lambda data: gzip.compress(data, mtime=0),
    lambda data: bz2.compress(data, 1),
    lambda data: lzma.compress(data, preset=0),
]


def mutated_npz(rng):
    arrays = dict(rng.choice(SAVED))
    name = rng.choice(list(arrays))
    original = arrays[name]
    if original.dtype.kind in "if":
        changed = original.astype(np.int64)
        changed.flat[rng.randrange(changed.size)] = rng.choice([-(2**63), -1, 0, 1, 3, 9, 2**31, 2**63 - 1])
        changed = changed.astype(rng.choice(["i8", "i8", "u8", ">i4", "i1", "?", "f4"]))
        arrays[name] = rng.choice([changed, changed, changed[1:], changed[..., :0], changed[None], original])
    files = {f"{key}.npy": npy_of(array) for key, array in arrays.items()}
    if rng.random() < 0.3:
        files[f"{name}.npy"] = mutated(files[f"{name}.npy"], rng)
    return zip_of(files)


def random_file(rng):
    plain = rng.choice([*TEXTS, npy_of(MATRIX), npy_of(MATRIX[0])])
    data = mutated_npz(rng) if rng.random() < 0.25 else mutated(plain, rng)
    if rng.random() < 0.25:
        data = rng.choice(PACKERS)(data)
        return mutated(data, rng) if rng.random() < 0.7 else data
    return data


def outcome(path, rng):
    """'read' or the error's code. Anything else is raised."""
    format = rng.choice([None, "float16", "uint32"])
    try:
        matrix = read_matrix(path, format=format)
    except InputError as error:
        assert error.message.startswith(str(path)) and error.message.isprintable(), error.message
        if error.__cause__ is not None:  # a fault of the parsers' own must not pass for damage
            frames = [frame.filename for frame in traceback.extract_tb(error.__cause__.__traceback__)]
            assert re.search(r"(gzip|bz2|lzma|_compression|_streams|tarfile|zipfile)\b", " ".join(frames))
        return error.code
    matrix.check_format(full_check=True)
    assert matrix.has_canonical_format and matrix.data.all() and np.isfinite(matrix.data).all()
    if max(matrix.shape) < 100:
        assert np.array_equal(read_dense(path).reshape(matrix.shape), matrix.toarray())
    return "read"


def give_up(*_):
    raise Hang


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, give_up)
    outcomes, slowest = Counter(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fuzzed")
        for case in range(options.cases):
            rng = random.Random(f"{options.seed}/{case}")
            path.write_bytes(data := random_file(rng))
            started = time.process_time()
            signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE_SECONDS)
            try:
                outcomes[outcome(path, rng)] += 1
            except (Exception, Hang):
                outcomes["FAILED"] += 1
                print(f"case {case}: {data[:300]!r}\n{traceback.format_exc()}")
            slowest = max(slowest, time.process_time() - started)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(f"{options.cases:,} files, {outcomes['FAILED']} failures, the slowest {slowest:.2f} s")
    for name, count in outcomes.most_common():
        print(f"{count:8,}  {name}")
    return int(outcomes["FAILED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
