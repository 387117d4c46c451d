"""Teaches Numba to work on a tile's row at a time, in the host's vector registers.

`Lanes` is 32 numbers of one type. It has Python's operators, and a lone number beside it is repeated.
`Rows` points at some in memory: `rows[r]` is lanes, `rows[r, c]` is one number, and `rows + r` skips rows.

Left to vectorise plain loops, the compiler keeps too little in registers to make the tile product fast.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tilesim.numerics.layout import TILE

Lanes: TypeAlias = Any
Rows: TypeAlias = Any

_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        super().__init__(f"Lanes({count} x {dtype})")
        self.dtype, self.count = dtype, count


class _Rows(types.Type):
    def __init__(self, dtype: Any, count: int = TILE) -> None:
        super().__init__(f"Rows({count} x {dtype})")
        self.dtype, self.count = dtype, count


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(
            manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count)
        )


@register_model(_Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, rows: _Rows) -> None:
        super().__init__(manager, rows, manager.lookup(rows.dtype).get_value_type().as_pointer())


class _Emitter:
    """Writes the instructions of one operation on lanes, given the operation's arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, signature.args, values
        self.result = context.get_value_type(signature.return_type)

    def number(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.kinds[position], dtype)

    def lanes(self, position: int, like: _Lanes) -> Any:
        if isinstance(self.kinds[position], _Lanes):
            return self.values[position]
        blank = self.context.get_value_type(like)(ir.Undefined)
        first = self.builder.insert_element(blank, self.number(position, like.dtype), _INDEX(0))
        return self.shuffle(first, blank, [0] * like.count)

    def shuffle(self, first: Any, second: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(order))

    def call(self, name: str, like: _Lanes) -> Any:
        """One of LLVM's own functions, of all the arguments."""
        element = f"{'f' if isinstance(like.dtype, types.Float) else 'i'}{like.dtype.bitwidth}"
        operands = [self.lanes(position, like) for position in range(len(self.values))]
        kind = ir.FunctionType(self.result, [self.result] * len(operands))
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{like.count}{element}"
        )
        return self.builder.call(function, operands)

    def address(self, row: Any) -> Any:
        """Of that row of the first argument."""
        return self.builder.gep(self.values[0], [self.builder.mul(row, row.type(self.kinds[0].count))])

    def place(self) -> Any:
        """A pointer to the row or the number that the second argument picks out of the first."""
        if isinstance(self.kinds[1], types.Integer):
            lanes = self.context.get_value_type(_picked(*self.kinds[:2]))
            return self.builder.bitcast(self.address(self.number(1, types.intp)), lanes.as_pointer())
        row, column = cgutils.unpack_tuple(self.builder, self.number(1, types.UniTuple(types.intp, 2)))
        return self.builder.gep(self.address(row), [column])


def _emitting(emit: Callable[[_Emitter], Any]) -> Callable[..., Any]:
    return lambda *arguments: emit(_Emitter(*arguments))


def _like(*kinds: Any) -> Any:
    """The one type of the lanes among some arguments, or None, which Numba reports as a mistake."""
    found = {kind for kind in kinds if isinstance(kind, _Lanes)}
    return found.pop() if len(found) == 1 else None


def _define_operator(symbol: Any, on_floats: str, on_integers: str, sign: str = "") -> None:
    """The two names are of LLVM's instructions. A comparison's take its `sign`."""

    def typer(first: Any, second: Any) -> Any:
        like = _like(first, second)
        return _Lanes(types.boolean, like.count) if like and sign else like

    def emit(code: _Emitter) -> Any:
        like = _like(*code.kinds)
        instruction = getattr(code.builder, on_floats if isinstance(like.dtype, types.Float) else on_integers)
        return instruction(*filter(None, [sign]), code.lanes(0, like), code.lanes(1, like))

    type_callable(symbol)(lambda _: typer)
    for kinds in ((_Lanes, types.Any), (types.Number, _Lanes), (types.Boolean, _Lanes)):
        lower_builtin(symbol, *kinds)(_emitting(emit))


for _name, _on_floats, _on_integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
]:
    _define_operator(getattr(operator, f"__{_name}__"), _on_floats, _on_integers)
    _define_operator(getattr(operator, f"__i{_name}__"), _on_floats, _on_integers)
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), "fcmp_ordered", "icmp_signed", _sign)


def _picked(rows: Any, index: Any) -> Any:
    if not isinstance(rows, _Rows):
        return None
    return _Lanes(rows.dtype, rows.count) if isinstance(index, types.Integer) else rows.dtype


def _store(code: _Emitter) -> Any:
    picked = _picked(*code.kinds[:2])
    value = code.lanes(2, picked) if isinstance(picked, _Lanes) else code.number(2, picked)
    code.builder.store(value, code.place(), align=1)
    return code.context.get_dummy_value()


type_callable(operator.getitem)(lambda _: _picked)
type_callable(operator.setitem)(lambda _: lambda rows, index, value: _picked(rows, index) and types.void)
type_callable(operator.add)(lambda _: lambda rows, count: rows if isinstance(rows, _Rows) else None)
lower_builtin(operator.getitem, _Rows, types.Any)(_emitting(lambda c: c.builder.load(c.place(), align=1)))
lower_builtin(operator.setitem, _Rows, types.Any, types.Any)(_emitting(_store))
lower_builtin(operator.add, _Rows, types.Integer)(_emitting(lambda c: c.address(c.number(1, types.intp))))


@intrinsic
def rows_at(_: Any, place: Any, dtype: Any) -> Any:
    """The rows at an address, or those that a contiguous array, some bytes or other rows hold."""

    def emit(code: _Emitter) -> Any:
        start = code.values[0]
        if isinstance(place, types.Integer):
            return code.builder.inttoptr(start, code.result)
        if isinstance(place, types.Buffer):
            start = code.context.make_array(place)(code.context, code.builder, start).data
        return code.builder.bitcast(start, code.result)

    return _Rows(dtype.dtype)(place, dtype), _emitting(emit)


@intrinsic
def in_halves(_: Any, rows: Any) -> Any:
    """The same memory, as twice as many rows of 16. Work on those needs half as many registers."""
    return _Rows(rows.dtype, rows.count // 2)(rows), _emitting(lambda code: code.values[0])


@intrinsic(prefer_literal=True)
def scratch(_: Any, count: Any, dtype: Any) -> Any:
    """A constant number of rows on the stack, which last until the calling function returns."""

    def emit(code: _Emitter) -> Any:
        space = cgutils.alloca_once(
            code.builder, code.context.get_value_type(dtype.dtype), count.literal_value * TILE
        )
        space.align = 64
        return space

    return _Rows(dtype.dtype)(count, dtype), _emitting(emit)


@intrinsic
def never_inline(_: Any) -> Any:
    """Keep the calling function apart from its callers."""
    return types.void(), _emitting(lambda code: code.builder.function.attributes.add("noinline"))


@intrinsic
def repeated(_: Any, number: Any, dtype: Any) -> Any:
    """The number in every lane. Lanes or rows may stand for their type."""
    lanes = _Lanes(dtype.dtype, getattr(dtype, "count", TILE))
    return lanes(number, dtype), _emitting(lambda code: code.lanes(0, lanes))


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """As NumPy's `astype`. Lanes or rows may stand for their type."""
    old, new = lanes.dtype, dtype.dtype
    if isinstance(old, types.Float):
        to_float = "fpext" if new.bitwidth > old.bitwidth else "fptrunc"
        instruction = to_float if isinstance(new, types.Float) else "fptosi"
    elif isinstance(new, types.Float):
        instruction = "sitofp"
    else:
        instruction = "trunc" if new.bitwidth < old.bitwidth else "sext" if old.signed else "zext"
    emit = _emitting(lambda code: getattr(code.builder, instruction)(code.values[0], code.result))
    return _Lanes(new, lanes.count)(lanes, dtype), emit


def _reinterpretation(kind: str) -> Any:
    def reinterpret(_: Any, lanes: Any) -> Any:
        result = _Lanes(getattr(types, f"{kind}{lanes.dtype.bitwidth}"), lanes.count)
        return result(lanes), _emitting(lambda code: code.builder.bitcast(code.values[0], code.result))

    return intrinsic(reinterpret)


as_bits, as_floats = _reinterpretation("int"), _reinterpretation("float")


@intrinsic
def bit_width(_: Any, lanes: Any) -> Any:
    return types.int64(lanes), _emitting(lambda code: code.result(lanes.dtype.bitwidth))


@intrinsic
def mantissa_bits(_: Any, lanes: Any) -> Any:
    """Of a float as wide as each of these lanes."""
    return types.int64(lanes), _emitting(lambda code: code.result({32: 23, 64: 52}[lanes.dtype.bitwidth]))


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    like = _like(chosen, otherwise)
    emit = _emitting(lambda c: c.builder.select(c.values[0], c.lanes(1, like), c.lanes(2, like)))
    return like(condition, chosen, otherwise), emit


@intrinsic
def any_lane(_: Any, condition: Any) -> Any:
    bits = ir.IntType(condition.count)
    emit = _emitting(lambda c: cgutils.is_true(c.builder, c.builder.bitcast(c.values[0], bits)))
    return types.boolean(condition), emit


@intrinsic
def fma(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """first * second + addend, rounded once."""
    like = _like(first, second, addend)
    return like(first, second, addend), _emitting(lambda code: code.call("fma", like))


@intrinsic
def floor(_: Any, floats: Any) -> Any:
    return floats(floats), _emitting(lambda code: code.call("floor", floats))


@intrinsic
def magnitude(_: Any, floats: Any) -> Any:
    return floats(floats), _emitting(lambda code: code.call("fabs", floats))


def _function_of_two(name: str) -> Any:
    def function(_: Any, first: Any, second: Any) -> Any:
        like = _like(first, second)
        return like(first, second), _emitting(lambda code: code.call(name, like))

    return intrinsic(function)


copysign = _function_of_two("copysign")
maximum, minimum = _function_of_two("smax"), _function_of_two("smin")  # of integers
saturating_add = _function_of_two("sadd.sat")


def shuffler(order: Iterable[int]) -> Any:
    """A function that picks lanes out of two rows, of which the second's are numbered from 32."""
    picks = list(order)

    def shuffle(_: Any, first: Any, second: Any) -> Any:
        return first(first, second), _emitting(
            lambda code: code.shuffle(code.values[0], code.values[1], picks)
        )

    return intrinsic(shuffle)
