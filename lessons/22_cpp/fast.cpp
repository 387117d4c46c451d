#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr uint32_t pipe = get_compile_time_arg_val(0), batch = get_compile_time_arg_val(1);
    const auto source = TensorAccessor(TensorAccessorArgs<2>(), get_arg_val<uint32_t>(0));
    const uint32_t pages = get_arg_val<uint32_t>(1);

    for (uint32_t first = 0; first < pages; first += batch) {
        cb_reserve_back(pipe, batch);
        for (uint32_t n = 0; n < batch; ++n) {
            noc_async_read_page(first + n, source, get_write_ptr(pipe) + n * get_tile_size(pipe));
        }
        noc_async_read_barrier();
        cb_push_back(pipe, batch);
    }
}
