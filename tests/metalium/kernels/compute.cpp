// Many small compute kernels in one file, as in mover.cpp. The second argument is the number of tiles.
#include "api/compute/compute_kernel_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/matmul.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/reduce.h"
#include "api/compute/tile_move_copy.h"

constexpr uint32_t IN = 0, SECOND = 1, OUT = 2, FLOATS = 4;

template <class Work>
static void one_tile(Work work) {
    tile_regs_acquire();
    work();
    tile_regs_commit();
    cb_reserve_back(OUT, 1);
    tile_regs_wait();
    pack_tile(0, OUT);  // pack
    tile_regs_release();
    cb_push_back(OUT, 1);
}

template <class Work>
static void each_pair(Work work) {
    for (uint32_t tile = 0; tile < get_arg_val<uint32_t>(1); ++tile) {
        cb_wait_front(IN, 1);
        cb_wait_front(SECOND, 1);
        one_tile(work);
        cb_pop_front(IN, 1);
        cb_pop_front(SECOND, 1);
    }
}

static void start() { compute_kernel_hw_startup(IN, SECOND, OUT); }

void subtract() {
    start();
    sub_init(IN, SECOND);
    each_pair([] { sub_tiles(IN, SECOND, 0, 0, 0); });
}

void multiply_matrices() {
    start();
    matmul_init(IN, SECOND);
    each_pair([] { matmul_tiles(IN, SECOND, 0, 0, 0); });
}

void exponential() {
    start();
    copy_init(IN);
    exp_tile_init();
    each_pair([] { copy_tile(IN, 0, 0), exp_tile(0); });
}

void sum_columns() {
    start();
    reduce_init<PoolType::SUM, ReduceDim::REDUCE_COL>(IN, SECOND, OUT);
    each_pair([] { reduce_tile<PoolType::SUM, ReduceDim::REDUCE_COL>(IN, SECOND, 0, 0, 0); });
    reduce_uninit();
}

void scale_with_no_wait() {
    start();
    mul_init(IN, SECOND);
    for (uint32_t tile = 0; tile < get_arg_val<uint32_t>(1); ++tile) {
        cb_wait_front(IN, 1);
        one_tile([] { mul_tiles(IN, SECOND, 0, 0, 0); });  // no wait
        cb_pop_front(IN, 1);
    }
}

void pack_two_at_once() {
    start();
    copy_init(IN);
    llk_pack_init(OUT, 2);
    cb_wait_front(IN, 1);
    cb_wait_front(SECOND, 1);
    cb_reserve_back(OUT, 2);
    tile_regs_acquire();
    copy_tile(IN, 0, 0);
    copy_tile(SECOND, 0, 1);
    tile_regs_commit();
    tile_regs_wait();
    pack_tile(0, OUT);
    tile_regs_release();
    cb_push_back(OUT, 2);
}

// Copies one tile to the output, by way of the buffer that the third argument names.
void pack_with_no_reserve() {
    const uint32_t through = get_arg_val<uint32_t>(2);
    start();
    copy_init(IN);
    cb_wait_front(IN, 1);
    tile_regs_acquire();
    copy_tile(IN, 0, 0);
    tile_regs_commit();
    tile_regs_wait();
    pack_tile(0, through);  // no reserve
    tile_regs_release();
    cb_push_back(through, 1);
    cb_pop_front(IN, 1);
    if (through == OUT) return;
    cb_wait_front(through, 1);
    one_tile([=] { copy_tile(through, 0, 0); });
    cb_pop_front(through, 1);
}

void no_startup() {
    add_init(IN, SECOND);
    each_pair([] { add_tiles(IN, SECOND, 0, 0, 0); });  // no_startup
}

void no_init() {
    start();
    each_pair([] { add_tiles(IN, SECOND, 0, 0, 0); });  // no_init
}

void another_init() {
    start();
    mul_init(IN, SECOND);
    each_pair([] { add_tiles(IN, SECOND, 0, 0, 0); });  // another_init
}

void no_vector_init() {
    start();
    copy_init(IN);
    each_pair([] { copy_tile(IN, 0, 0), exp_tile(0); });  // no_vector_init
}

void no_reconfig() {
    compute_kernel_hw_startup(FLOATS, OUT);
    copy_init(IN);
    each_pair([] { copy_tile(IN, 0, 0); });  // no_reconfig
}

void no_uninit() {
    start();
    reduce_init<PoolType::SUM, ReduceDim::REDUCE_COL>(IN, SECOND, OUT);
    add_init(IN, SECOND);
    each_pair([] { add_tiles(IN, SECOND, 0, 0, 0); });
}

void unmodelled() { tilesim::call("llk_of_the_future"); }  // unmodelled

void another_overload() { llk_pack_reduce_mask_clear(1, 2); }  // another_overload

void (*const cases[])() = {
    subtract, multiply_matrices, exponential, sum_columns, scale_with_no_wait, no_startup, no_init,
    another_init, no_vector_init, no_reconfig, no_uninit, unmodelled, another_overload, pack_two_at_once,
    pack_with_no_reserve};

void kernel_main() { cases[get_arg_val<uint32_t>(0)](); }
