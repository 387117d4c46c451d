#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr uint32_t pipe = get_compile_time_arg_val(0);
    const auto source = TensorAccessor(TensorAccessorArgs<2>(), get_arg_val<uint32_t>(0));
    const uint32_t pages = get_arg_val<uint32_t>(1);

    for (uint32_t page = 0; page < pages; ++page) {
        cb_reserve_back(pipe, 1);
        noc_async_read_page(page, source, get_write_ptr(pipe));
        noc_async_read_barrier();
        cb_push_back(pipe, 1);
    }
}
