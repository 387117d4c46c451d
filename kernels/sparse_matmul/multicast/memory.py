"""What a plan takes of the cores' L1: its buffers and, where the matrices live there, their blocks."""

from functools import cached_property

import numpy as np

import tilesim as ts

from ..lists import PAGE_WORDS, list_buffer
from ..problem import Ints, Problem, tile_bytes
from .division import Division
from .layouts import sum_format
from .protocol import GATHERED, LEFT, LISTS, OUT, RIGHT, SUMS, TILIZED, Core, Pass, Work

ALIGNMENT_SLACK = 1024  # bytes that may be lost between buffers and tensors


class Memory:
    """Anything that comes in threes is for the left operand, the right one and the result."""

    def __init__(self, problem: Problem, division: Division, work: dict[Core, Work], is_in_l1: bool) -> None:
        self._problem, self._division, self._work, self.is_in_l1 = problem, division, work, is_in_l1

    @cached_property
    def homes(self) -> list[Ints | None]:
        """In L1, each block lives on one of the cores that use it, so that it has not far to go."""
        if not self.is_in_l1:
            return [None] * 3
        width, rng, homes = self._problem.device.grid[0], np.random.default_rng(0), []
        numbers = np.array([y * width + x for x, y in self._work])
        for used in zip(*self._pages_used, strict=True):
            pages, users = np.concatenate(used), numbers.repeat(list(map(len, used)))
            shuffled = rng.permutation(len(pages))
            homes.append(users[shuffled[np.unique(pages[shuffled], return_index=True)[1]]])
        return list(homes)

    @property
    def exact_bytes(self) -> int:
        """The fullest core's bytes if it kept every block that it uses, as a placement's peak counts them."""
        sizes, (left, right, out) = self._division.sizes, self._division.block_bytes
        out += sizes.m * sizes.n * tile_bytes(self._problem.params.partial_format)
        return max(len(a) * left + len(b) * right + len(c) * out for a, b, c in self._pages_used)

    @property
    def spare_bytes(self) -> int:
        """What the fullest core has left beside room for two results. It is negative if they do not fit."""
        device, division = self._problem.device, self._division
        taken = ALIGNMENT_SLACK + sum(pages * size for pages, size in map(_pages_and_size, self._buffers(2)))
        if self.is_in_l1:
            held = sum(
                np.bincount(homes, minlength=device.core_count) * size
                for homes, size in zip(self.homes, division.block_bytes, strict=True)
                if homes is not None
            )
            taken += int(np.max(held)) + -(-division.lists.pages // device.core_count) * 4 * PAGE_WORDS
        return device.l1_free_bytes - taken

    def buffers(self) -> list[ts.Buffer]:
        """The writer may be busy with an operand, so results queue up in what L1 is left."""
        wanted = 1 + max(len(each.outputs) for each in self._passes)
        return self._buffers(min(wanted, 2 + self.spare_bytes // self._division.block_bytes[2]))

    @cached_property
    def _passes(self) -> list[Pass]:
        return [each for work in self._work.values() for each in work.passes]

    @cached_property
    def _pages_used(self) -> list[list[Ints]]:
        """By each core."""
        sizes, lists = self._division.sizes, self._division.lists

        def pages(each: Pass, tensor: int) -> Ints:
            if tensor == LEFT and not sizes.is_sampled:
                return np.array(each.left_pages, np.int64)
            firsts = each.outputs if tensor == 2 else lists.words_of(each.lists[tensor])
            steps = each.steps if sizes.strides[tensor] else [0]
            return np.ravel(np.array(firsts, np.int64)[:, None] + np.array(steps) * sizes.strides[tensor])

        return [
            [np.unique(np.concatenate([pages(each, tensor) for each in work.passes])) for tensor in range(3)]
            for work in self._work.values()
        ]

    def _buffers(self, results: int) -> list[ts.Buffer]:
        params, sizes, cores = self._problem.params, self._division.sizes, list(self._work)
        has_sums, has_passes = self._division.most_windows > 1, len(self._passes) > len(cores)
        copies = 2 if has_sums or has_passes or len(self._passes[0].steps) > 1 else 1
        left, right = (sizes.windows[operand] * sizes.tiles(operand) for operand in (LEFT, RIGHT))
        counts = [
            (LEFT, "left operand", params.format, (copies if sizes.is_sampled else 2) * left),
            (RIGHT, "right operand", params.format, copies * right),
            (GATHERED, "gathered pieces", params.format, 2 * left * sizes.n * sizes.is_packed),
            (TILIZED, "gathered tiles", params.format, left * sizes.n * sizes.is_tilized),
            (SUMS, "running sums", sum_format(self._problem), sizes.sums * sizes.m * sizes.n * has_sums),
            (OUT, "results", params.result_format, results * sizes.m * sizes.n),
        ]
        buffers = [
            ts.Buffer(
                cb, pages, format, cores=cores, unpack_to_dest=(cb, format) == (SUMS, "float32"), name=name
            )
            for cb, name, format, pages in counts
            if pages
        ]
        for n, (cb, name) in enumerate(
            zip(LISTS, ("left list", "right list", "compute's list"), strict=True)
        ):
            listed = [each.lists[n] for each in self._passes]
            buffers.append(list_buffer(cb, listed, cores, name, pages=1 + (n == 2 and has_passes)))
        return buffers


def _pages_and_size(buffer: ts.Buffer) -> tuple[int, int]:
    assert isinstance(buffer.pages, int)
    return buffer.pages, buffer.page_bytes
