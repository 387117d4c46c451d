// The kernels of twins.py.
constexpr uint32_t A = 0, B = 1, OUT = 2;
constexpr uint32_t tiles = get_compile_time_arg_val(0), depth = get_compile_time_arg_val(1);

#ifdef COMPUTE

#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/matmul.h"

void kernel_main() {
    compute_kernel_hw_startup(A, B, OUT);
    depth > 1 ? matmul_init(A, B) : add_init(A, B);
    for (uint32_t result = 0; result < tiles / depth; ++result) {
        tile_regs_acquire();
        for (uint32_t step = 0; step < depth; ++step) {
            cb_wait_front(A, 1);
            cb_wait_front(B, 1);
            depth > 1 ? matmul_tiles(A, B, 0, 0, 0) : add_tiles(A, B, 0, 0, 0);
            cb_pop_front(A, 1);
            cb_pop_front(B, 1);
        }
        tile_regs_commit();
        cb_reserve_back(OUT, 1);
        tile_regs_wait();
        pack_tile(0, OUT);
        tile_regs_release();
        cb_push_back(OUT, 1);
    }
}

#else

static auto tensor(int argument) { return TensorAccessor(TensorAccessorArgs<2>(), get_arg_val<uint32_t>(argument)); }

void kernel_main() {
    const uint32_t first = get_arg_val<uint32_t>(3);
#ifdef READER
    for (uint32_t page = first; page < first + tiles; ++page) {
        for (uint32_t cb : {A, B}) {
            cb_reserve_back(cb, 1);
            noc_async_read_page(page, tensor(cb), get_write_ptr(cb));
            noc_async_read_barrier();
            cb_push_back(cb, 1);
        }
    }
#else
    for (uint32_t page = first / depth; page < (first + tiles) / depth; ++page) {
        cb_wait_front(OUT, 1);
        noc_async_write_page(page, tensor(OUT), get_read_ptr(OUT));
        noc_async_write_barrier();
        cb_pop_front(OUT, 1);
    }
#endif
}

#endif
