// The commonest calls of Metalium's API, for a machine that has no Metalium. They take the same arguments.
// A kernel may include any of these, which are empty here:
//   api/dataflow/dataflow_api.h  api/debug/dprint.h  api/debug/assert.h  api/compute/common.h
//   api/compute/compute_kernel_api.h  api/compute/compute_kernel_hw_startup.h  api/compute/tile_move_copy.h
//   api/compute/eltwise_binary.h  api/compute/matmul.h  api/compute/reduce.h  api/compute/reconfig_data_format.h
//   api/compute/eltwise_unary/exp.h  api/compute/eltwise_unary/relu.h  api/compute/eltwise_unary/recip.h
#pragma once

namespace ckernel {}
using namespace ckernel;
#define tt_l1_ptr
#define FORCE_INLINE TILESIM_INLINE
#define ASSERT(...)
#define DPRINT DEVICE_PRINT

constexpr uint32_t tilesim_constants[] = {KERNEL_COMPILE_TIME_ARGS};
#define get_compile_time_arg_val(index) (std::integral_constant<uint32_t, tilesim_constants[index]>::value)
#ifdef KERNEL_COMPILE_TIME_ARG_MAP
consteval uint32_t get_named_compile_time_arg_val(std::string_view wanted) {
    for (auto [name, value] : std::initializer_list<std::pair<std::string_view, uint32_t>>{KERNEL_COMPILE_TIME_ARG_MAP})
        if (name == wanted) return value;
}
#endif
extern uint32_t *rta_l1_base, *crta_l1_base, *sem_l1_base[4];
template <class T> TILESIM_INLINE T get_arg_val(int index) { return reinterpret_cast<T&>(rta_l1_base[index]); }
template <class T> TILESIM_INLINE T get_common_arg_val(int index) { return reinterpret_cast<T&>(crta_l1_base[index]); }

struct CBInterface {
    uint32_t fifo_size, fifo_limit, fifo_page_size, fifo_num_pages, fifo_rd_ptr, fifo_wr_ptr, unused[2];
};
constexpr uint32_t NUM_CIRCULAR_BUFFERS = sizeof unpack_src_format;
extern CBInterface cb_interface[NUM_CIRCULAR_BUFFERS];
TILESIM_INLINE CBInterface& get_local_cb_interface(uint32_t cb) { return cb_interface[cb]; }

#ifndef COMPILE_FOR_TRISC

constexpr uint8_t noc_index = NOC_INDEX;
extern uint8_t my_x[2], my_y[2];
extern uint16_t dram_bank_to_noc_xy[2][NUM_DRAM_BANKS], l1_bank_to_noc_xy[2][NUM_L1_BANKS];
#define TILESIM_NOC uint8_t noc = noc_index

TILESIM_INLINE uint32_t get_write_ptr(uint32_t cb) { return cb_interface[cb].fifo_wr_ptr; }
TILESIM_INLINE uint32_t get_read_ptr(uint32_t cb) { return cb_interface[cb].fifo_rd_ptr; }
constexpr uint32_t get_tile_size(uint32_t cb) { return unpack_tile_size[cb]; }
TILESIM_INLINE uint32_t get_semaphore(uint32_t id) { return uint32_t(sem_l1_base[0]) + 16 * id; }

TILESIM_INLINE uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t address, TILESIM_NOC) {
    return uint64_t(y << 6 | x) << 36 | address;
}
TILESIM_INLINE uint64_t get_noc_addr(uint32_t address) { return get_noc_addr(my_x[0], my_y[0], address); }
TILESIM_INLINE uint64_t get_noc_multicast_addr(
    uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1, uint32_t address, TILESIM_NOC) {
    return get_noc_addr(x0, y0, 0) << 12 | get_noc_addr(x1, y1, address);
}

// Of interleaved tensors.
template <uint32_t first>
struct TensorAccessorArgs {
    static constexpr bool is_dram = tilesim_constants[first] & 2;
    static constexpr uint32_t page_size = tilesim_constants[first + 1];
    static constexpr uint32_t next_compile_time_args_offset() { return first + 2; }
};
template <class Args>
struct TensorAccessor {
    uint32_t base, page_size;
    TensorAccessor(Args, uint32_t base, uint32_t page_size = Args::page_size) : base(base), page_size(page_size) {}
    TILESIM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0) const {
        constexpr uint32_t banks = Args::is_dram ? NUM_DRAM_BANKS : NUM_L1_BANKS;
        const uint64_t place = (Args::is_dram ? dram_bank_to_noc_xy[0] : l1_bank_to_noc_xy[0])[page % banks];
        return place << 36 | (base + page / banks * Args::page_size + offset);
    }
};

TILESIM_INLINE void noc_async_read(uint64_t from, uint32_t to, uint32_t bytes, TILESIM_NOC) {
    ncrisc_noc_fast_read(noc, 0, from, to, bytes);
}
TILESIM_INLINE void noc_async_write(uint32_t from, uint64_t to, uint32_t bytes, TILESIM_NOC) {
    ncrisc_noc_fast_write(noc, 0, from, to, bytes, 0, false, false, 1, true);
}
TILESIM_INLINE void noc_async_read_page(uint32_t page, const auto& tensor, uint32_t to) {
    noc_async_read(tensor.get_noc_addr(page), to, tensor.page_size);
}
TILESIM_INLINE void noc_async_write_page(uint32_t page, const auto& tensor, uint32_t from) {
    noc_async_write(from, tensor.get_noc_addr(page), tensor.page_size);
}
TILESIM_INLINE void noc_async_write_multicast(
    uint32_t from, uint64_t to, uint32_t bytes, uint32_t cores, bool linked = false, TILESIM_NOC) {
    ncrisc_noc_fast_write(noc, 0, from, to, bytes, 0, true, linked, cores, true);
}
TILESIM_INLINE void noc_semaphore_set_multicast(
    uint32_t from, uint64_t to, uint32_t cores, bool linked = false, TILESIM_NOC) {
    noc_async_write_multicast(from, to, 4, cores, linked, noc);
}
TILESIM_INLINE void noc_semaphore_set_remote(uint32_t from, uint64_t to, TILESIM_NOC) {
    noc_async_write(from, to, 4, noc);
}
TILESIM_INLINE void noc_inline_dw_write(uint64_t to, uint32_t value) {
    noc_fast_write_dw_inline(noc_index, 0, value, to, 15, 0, false, false);
}
TILESIM_INLINE void noc_semaphore_inc(uint64_t to, uint32_t amount, TILESIM_NOC) {
    noc_fast_atomic_increment(noc, 0, to, 0, amount);
}
TILESIM_INLINE void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t cores, TILESIM_NOC) {
    noc_fast_multicast_atomic_increment(noc, 0, to, 0, amount, 31, false, cores, true);
}
TILESIM_INLINE void noc_async_read_barrier(TILESIM_NOC) { ncrisc_noc_reads_flushed(noc); }
TILESIM_INLINE void noc_async_write_barrier(TILESIM_NOC) { ncrisc_noc_nonposted_writes_flushed(noc); }
TILESIM_INLINE void noc_async_writes_flushed(TILESIM_NOC) { ncrisc_noc_nonposted_writes_sent(noc); }
TILESIM_INLINE void noc_async_atomic_barrier(TILESIM_NOC) { ncrisc_noc_nonposted_atomics_flushed(noc); }
TILESIM_INLINE void invalidate_l1_cache() {}

#else

enum class MathFidelity { LoFi, HiFi2 = 2, HiFi3, HiFi4 };
enum class EltwiseBinaryType { ELWADD, ELWSUB, ELWMUL };
enum class BroadcastType { NONE };
enum class PoolType { SUM, AVG, MAX };
enum class ReduceDim { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum class SrcOrder { Regular, Reverse };

#define cb_wait_front llk_wait_tiles
#define cb_pop_front llk_pop_tiles
#define cb_reserve_back llk_wait_for_free_tiles
#define cb_push_back llk_push_tiles
TILESIM_INLINE void tile_regs_acquire() { llk_math_wait_for_dest_available(); }
TILESIM_INLINE void tile_regs_commit() { llk_math_dest_section_done(); }
TILESIM_INLINE void tile_regs_wait() { llk_packer_wait_for_math_done(); }
TILESIM_INLINE void tile_regs_release() { llk_pack_dest_section_done(); }

template <SrcOrder order = SrcOrder::Regular>
TILESIM_INLINE void compute_kernel_hw_startup(uint32_t a, uint32_t b, uint32_t output) {
    if (order == SrcOrder::Reverse) std::swap(a, b);
    llk_unpack_hw_configure(a, b), llk_pack_hw_configure(output), llk_pack_init(output);
}
TILESIM_INLINE void compute_kernel_hw_startup(uint32_t input, uint32_t output) {
    compute_kernel_hw_startup(input, input, output);
}
TILESIM_INLINE void reconfig_data_format(uint32_t a, uint32_t b) { llk_unpack_reconfig_data_format(a, b); }
TILESIM_INLINE void reconfig_data_format_srca(uint32_t cb) { llk_unpack_reconfig_data_format_srca(cb); }
TILESIM_INLINE void reconfig_data_format_srcb(uint32_t cb) { llk_unpack_reconfig_data_format_srcb(cb); }
TILESIM_INLINE void pack_reconfig_data_format(uint32_t cb) { llk_pack_reconfig_data_format(cb); }
template <bool out_of_order = false>
TILESIM_INLINE void pack_tile(uint32_t dst, uint32_t cb, uint32_t page = 0) {
    llk_pack<0, out_of_order>(dst, cb, page);
}

TILESIM_INLINE void copy_init(uint32_t cb) { llk_unpack_A_init(), llk_math_eltwise_unary_datacopy_init(); }
TILESIM_INLINE void copy_tile(uint32_t cb, uint32_t tile, uint32_t dst) {
    llk_unpack_A(cb, tile), llk_math_eltwise_unary_datacopy(dst);
}

#define TILESIM_BINARY(name, kind) \
    TILESIM_INLINE void name##_init(uint32_t a, uint32_t b, bool accumulate = #name[0] == 'm') { \
        llk_math_eltwise_binary_init<EltwiseBinaryType::kind, BroadcastType::NONE>(a, b, accumulate); \
        llk_unpack_AB_init(a, b); \
    } \
    TILESIM_INLINE void name##_tiles(uint32_t a, uint32_t b, uint32_t tile_a, uint32_t tile_b, uint32_t dst) { \
        llk_unpack_AB(a, b, tile_a, tile_b); \
        llk_math_eltwise_binary<EltwiseBinaryType::kind, BroadcastType::NONE>(dst); \
    }
TILESIM_BINARY(add, ELWADD) TILESIM_BINARY(sub, ELWSUB) TILESIM_BINARY(mul, ELWMUL)

TILESIM_INLINE void matmul_init(uint32_t a, uint32_t b, uint32_t transpose = 0) {
    llk_unpack_AB_matmul_init(a, b, transpose), llk_math_matmul_init<MathFidelity::TILESIM_FIDELITY>();
}
TILESIM_INLINE void matmul_tiles(uint32_t a, uint32_t b, uint32_t tile_a, uint32_t tile_b, uint32_t dst) {
    llk_unpack_AB_matmul(a, b, tile_a, tile_b), llk_math_matmul(dst);
}

template <PoolType pool, ReduceDim dim>
TILESIM_INLINE void reduce_init(uint32_t cb, uint32_t scaler, uint32_t output) {
    llk_unpack_AB_reduce_init<pool, dim>(), llk_math_reduce_init<pool, dim>(), llk_pack_reduce_mask_config<dim>();
}
template <PoolType pool, ReduceDim dim>
TILESIM_INLINE void reduce_tile(uint32_t cb, uint32_t scaler, uint32_t tile, uint32_t scaler_tile, uint32_t dst) {
    llk_unpack_AB_reduce<pool, dim>(cb, scaler, tile, scaler_tile), llk_math_reduce<pool, dim>(dst);
}
TILESIM_INLINE void reduce_uninit() { llk_pack_reduce_mask_clear(); }

#define TILESIM_UNARY(name) \
    TILESIM_INLINE void name##_tile_init() { tilesim::call("vector_init", __PRETTY_FUNCTION__); } \
    TILESIM_INLINE void name##_tile(uint32_t dst) { tilesim::call("vector", __PRETTY_FUNCTION__, "", 1, dst, 0); }
TILESIM_UNARY(exp) TILESIM_UNARY(relu) TILESIM_UNARY(recip) TILESIM_UNARY(tanh) TILESIM_UNARY(square)

#endif
