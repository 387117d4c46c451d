// Blackhole's faster untilize gives the same rows as the plain one, which tilesim runs in its place.
#pragma once

#include "api/compute/pack_untilize.h"
#include "api/compute/tile_move_copy.h"

template <uint32_t tiles, auto...>
void fast_untilize_init(uint32_t input, uint32_t output) { pack_untilize_init<1, tiles>(input, output); }
#define fast_untilize_init_skip_remap fast_untilize_init

template <uint32_t tiles, auto...>
void fast_untilize_block(uint32_t input, uint32_t output, uint32_t first = 0, uint32_t page = 0) {
    if (page) tilesim::call("fast_untilize_block into a later page");
    for (uint32_t column = 0; column < tiles; ++column) {
        tile_regs_acquire();
        copy_tile(input, first + column, 0);
        tile_regs_commit();
        tile_regs_wait();
        pack_untilize_dest<1, tiles>(output, 1, column);
        tile_regs_release();
    }
}

template <auto...>
void fast_untilize_uninit(uint32_t output) { pack_untilize_uninit(output); }
