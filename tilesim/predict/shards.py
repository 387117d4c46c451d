"""The shapes of shards. A row gives only its output's, so an input's come from the row that made it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from tilesim.numerics import TILE
from tilesim.predict.attributes import UnsupportedError
from tilesim.predict.profile import Operand, Row, Shard


def output_shard(row: Row) -> Shard | None:
    """From its shard spec, or else from the tiles that its program gives each core."""
    attributes = row.attributes
    candidates = [attributes["shard_spec"]["shape"].integers] + [
        [TILE * tiles for name in names for tiles in attributes[name].integers]
        for names in (("per_core_M", "per_core_N"), ("block_h", "block_w"))
    ]
    return next(((sides[0], sides[1]) for sides in candidates if len(sides) == 2 and min(sides) > 0), None)


def with_input_shards(rows: Iterable[Row]) -> Iterator[Row]:
    """An input is taken to be the latest output that has its shape, format, layout and memory."""
    made: dict[Operand, Shard | None] = {}
    for row in rows:
        with suppress(UnsupportedError):
            inputs, outputs = row.operands("INPUT"), row.operands("OUTPUT")
            row = replace(row, input_shards=tuple(map(made.get, inputs)))
            if outputs and outputs[0].sharding:
                made[outputs[0]] = output_shard(row)
        yield row
