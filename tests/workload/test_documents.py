from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field
from ruamel.yaml import YAML

from tilesim.documents import read_document, validate
from tilesim.errors import InputError
from tilesim.workload.params import MathFidelity, NumberFormat, Params


class Form(Enum):
    OWNER = "owner"
    TREE = "tree"


class Inner(Params):
    shape: tuple[int, int]


class Example(Params):
    size: int = Field(default=32, gt=0)
    density: float = 0.5
    placement: Literal["block_group", "round_robin"] = "round_robin"
    parts: int | Literal["auto"] = "auto"
    block: Literal[32, 64] = 32
    form: Form = Form.OWNER
    steps: list[Literal["make_dense", "compact"]] = Field(default_factory=list)
    format: NumberFormat = "float32"
    fidelity: MathFidelity = "HiFi4"
    fuse: bool = False
    file: Path | None = None
    inputs: dict[str, Inner] = Field(default_factory=dict)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "job.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_document(path)

    return read


@pytest.mark.parametrize(
    ("text", "key", "meant"),
    [
        ("size: 256.0", "size", 256),
        ("size: '256'", "size", 256),
        ('size: "2.56e2"', "size", 256),
        ("size: 1e3", "size", 1000),
        ("size: 1_024", "size", 1024),
        ("size: 010", "size", 10),
        ("size:\t64\t# a comment", "size", 64),
        ("size:\xa064", "size", 64),
        ("density: 1e-1", "density", 0.1),
        ("density: .25", "density", 0.25),
        ("placement: Block-Group", "placement", "block_group"),
        ("parts: AUTO", "parts", "auto"),
        ("parts: '4'", "parts", 4),
        ("block: '64'", "block", 64),
        ("block: 64.0", "block", 64),
        ("form: Tree", "form", Form.TREE),
        ("steps: [make-dense]", "steps", ["make_dense"]),
        ("format: BF16", "format", "bfloat16"),
        ("fidelity: lofi", "fidelity", "LoFi"),
        ("fuse: yes", "fuse", True),
        ("inputs: {a: {shape: 64x32}}", "inputs", {"a": Inner(shape=(64, 32))}),
        ("version: 1\nsize: 8", "size", 8),
        ("---\nsize: 8\n---\n", "size", 8),
    ],
)
def test_values_are_read_as_meant(read, text, key, meant):
    value = getattr(validate(Example, read(text)), key)
    assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_editor_can_save_the_file(read, tmp_path, encoding, ending):
    document = read(f"# größe{ending}size: 7{ending}file: données.mtx{ending}".encode(encoding))
    assert validate(Example, document) == Example(size=7, file=tmp_path / "données.mtx")
    assert document.origin(("file",)).line == 3


def test_a_path_may_start_at_home(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert validate(Example, read("file: ~/a.mtx")).file == tmp_path / "home" / "a.mtx"


def test_aliases_and_merges_expand(read):
    document = read("a: &base {x: 1, y: 2}\nb:\n  <<: *base\n  y: 3\nc: *base")
    assert document.data == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


@pytest.mark.parametrize(
    ("text", "code", "told"),
    [
        (
            "size: 1\nplacment: x",
            "unknown_key",
            ":2: placment: there is no such key. Did you mean 'placement'?",
        ),
        (
            "inputs:\n  a:\n    shap: [1, 2]",
            "unknown_key",
            ":3: inputs.a.shap: there is no such key. Did you",
        ),
        ("inputs:\n  a: {}", "missing_key", ":2: inputs.a.shape: this key is required"),
        (
            "inputs:\n  a:\n    shape:\n    - 1\n    - x",
            "bad_value",
            ":5: inputs.a.shape[1]: expected a whole",
        ),
        ("inputs: {a: {shape: [1]}}", "bad_value", "inputs.a.shape: expected a list of 2 values"),
        ("placement: blok_group", "bad_value", "Did you mean 'block_group'?"),
        ("parts: many", "bad_value", "expected a whole number or 'auto', not 'many'"),
        ("size: 2.5", "bad_value", "expected a whole number, not 2.5"),
        ("size: true", "bad_value", "expected a whole number, not 'true'"),
        ("size: 0", "bad_value", "expected more than 0, not 0"),
        ("size:", "bad_value", "it has no value"),
        ("density: 0,5", "bad_value", "expected a number, not '0,5'"),
        ("density: nan", "bad_value", "expected a finite number"),
        (
            "format: bfloat61",
            "unknown_format",
            ":1: format: There is no number format 'bfloat61'. Did you mean",
        ),
        ("size: 1\n\nsize: 2", "duplicate_key", ":3: size is given twice (first on line 1)"),
        ("inputs:\n\ta: 1", "bad_yaml", ":2: this line is indented with a tab"),
        ("size:1\nfuse: true", "bad_yaml", ":1: expected `key: value`"),
        ("fuse: true\nsize = 1\nparts: 2", "bad_yaml", ":2: expected `key: value`"),
        ("fuse: true\n  size: 1", "bad_yaml", ":2: the indentation"),
        ("steps: [compact\nsize: 1", "bad_yaml", ":1: a bracket is not closed"),
        ("file: 'a.mtx\nsize: 1", "bad_yaml", ":1: a quote opens here"),
        ('file: "C:\\data\\m.mtx"', "bad_yaml", ":1: a backslash"),
        ("size: !!python/object/apply:os.getcwd []", "bad_yaml", ":1: the tag !!python"),
        ("size: 1\n---\nsize: 2", "bad_yaml", ":3: a second document"),
        ("a: &a [*a]", "bad_yaml", ":1: *a needs"),
        ("size: 1\n\0", "bad_yaml", ":2: this is not YAML text"),
        ("# nothing", "bad_yaml", "the file is empty"),
        ("- 1", "bad_yaml", "expected lines of `key: value`"),
        ("size: 1\nversion: 2", "unsupported_version", ":2: version: this release reads version 1"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, code, told):
    with pytest.raises(InputError) as refused:
        validate(Example, read(text))
    assert refused.value.code == code
    assert "job.yaml" in refused.value.message
    assert told in refused.value.message


def repeated(length, times):
    return f"a: &a [{'1,' * length}]\nb: [{'*a,' * times}]"


def laughs(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("within", "past", "limit"),
    [
        ("a: 1 #".ljust(2**18), "a: 1 #".ljust(2**18 + 1), "yaml_bytes"),
        ("a: " + "[" * 31 + "]" * 31, "a: " + "[" * 32 + "]" * 32, "yaml_nesting"),
        ("a: &a 1\nb: [" + "*a," * 100 + "]", "a: &a 1\nb: [" + "*a," * 101 + "]", "yaml_aliases"),
        (laughs(4), laughs(30), "yaml_aliases"),
        (repeated(2700, 96), repeated(2700, 97), "yaml_values"),
    ],
    ids=["bytes", "nesting", "aliases", "aliases within aliases", "values"],
)
def test_limits_hold_on_both_sides(read, within, past, limit):
    assert read(within).data
    with pytest.raises(InputError, match=f"past the limit {limit}"):
        read(past)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("documents") / "job.yaml"


words = st.text("abc xyz-_:#'\",[é1.", max_size=6).map(lambda text: " ".join(text.split()).strip(": "))
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words
trees = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=10)


@given(data=st.dictionaries(words, trees), flow=st.booleans())
def test_what_a_yaml_library_writes_reads_back(scratch, data, flow):
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = flow
    writer.dump(data, scratch)
    assert read_document(scratch).data == data


FRAGMENTS = [
    "size",
    "inputs",
    "shape",
    "file",
    "parts",
    "version",
    "<<",
    "&a ",
    "*a",
    "!!int ",
    "%YAML 1.3",
    "---",
]
FRAGMENTS += [": ", "- ", "\n", "\n  ", "1e999", "\\U99999999", "\\0", *"[]{},?|>'\"#\t~1x\x85"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_any_text_is_read_or_refused_by_name(scratch, text):
    scratch.write_text(text)
    try:
        validate(Example, read_document(scratch))
    except InputError as error:
        assert "job.yaml" in error.message
