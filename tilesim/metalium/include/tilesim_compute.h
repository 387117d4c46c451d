// What a compute kernel starts with. The card compiles it three times, for unpack, math and pack.
// tilesim compiles it once with the calls of all three, and its engine deals them out to the stages.
#pragma once

#ifdef TILESIM_STANDALONE
#include "tilesim_standalone.h"
#else
#include "risc_common.h"
#include "ckernel_defs.h"
#include "ckernel_instr_params.h"
#include "ckernel_structs.h"
#include "llk_sfpu_types.h"
#include "llk_assert.h"
#include "llk_operands.h"
#include "llk_outputs.h"
#include "sanitizer/api.h"
#include "hostdevcommon/kernel_structs.h"
#include "internal/circular_buffer_interface.h"
#include "api/compile_time_args.h"
#include "api/debug/dprint.h"
#include "api/debug/kernel_profiler.hpp"
enum class p_dim_stride_target { IGNORE, FACE_ROW_MAJOR };
enum class dbg_array_id { DEST };
namespace ckernel::sfpu {
enum class TopkTieOrder { Unset, Ascending, Descending };
}
namespace ckernel {
template <DstSync sync, bool wide, DstTileShape shape>
    requires(shape == DstTileShape::Tile32x32)
constexpr uint32_t get_dest_max_tiles() { return (sync == DstSync::SyncFull ? 16 : 8) >> wide; }
}
#endif

#include "tilesim_debug.h"

using namespace ckernel;
constexpr MathFidelity MATH_FIDELITY = MathFidelity::TILESIM_FIDELITY;

namespace ckernel {

TILESIM_INLINE void llk_wait_tiles(uint32_t cb, uint32_t pages) { tilesim::call("cb_wait_front", cb, pages); }
template <auto...>
TILESIM_INLINE void llk_wait_for_free_tiles(uint32_t cb, uint32_t pages) {
    tilesim::call("cb_reserve_back", cb, pages);
}
template <auto...>
TILESIM_INLINE void llk_push_tiles(uint32_t cb, uint32_t pages) {
    tilesim::call("cb_push_back", cb, pages);
    tilesim::advance(get_local_cb_interface(cb), get_local_cb_interface(cb).fifo_wr_ptr, pages);
}
TILESIM_INLINE void llk_pop_tiles(uint32_t cb, uint32_t pages) {
    tilesim::call("cb_pop_front", cb, pages);
    tilesim::advance(get_local_cb_interface(cb), get_local_cb_interface(cb).fifo_rd_ptr, pages);
}

// The three stages are one program here, so what one posts is simply the next thing that another takes.
inline uint32_t mail[8], mail_posted, mail_taken;
TILESIM_INLINE void mailbox_write(uint8_t thread, uint32_t value) {
    if (thread == 0) tilesim::call("mailbox_write to a data mover");
    mail[mail_posted++ % 8] = value;
}
TILESIM_INLINE uint32_t mailbox_read(uint8_t thread) {
    if (thread == 0 || mail_taken == mail_posted) tilesim::call("mailbox_read of what no stage has posted");
    return mail[mail_taken++ % 8];
}

// Tensix instructions that a kernel issues by itself.
#undef TTI_INSN
#undef TT_INSN
#define TTI_INSN(word) void(tilesim::call("tensix_instruction", uint32_t(word)))
#define TT_INSN TTI_INSN

namespace math = ckernel;
namespace packer {
constexpr uint32_t get_packer_dest_offset() { return 0xFFFF; }  // the simulator knows which half that is
}

// Each routine of the vector unit is known by the function that calls it, such as exp_tile.
#define TILESIM_VECTOR(routine, ...) tilesim::call("vector", __PRETTY_FUNCTION__, #routine, __VA_ARGS__)
#define SFPU_UNARY_CALL(sync, wide, routine, settings, ...) TILESIM_VECTOR(routine, 1, __VA_ARGS__)
#define SFPU_BINARY_CALL(sync, wide, routine, settings, ...) TILESIM_VECTOR(routine, 3, __VA_ARGS__)
#define SFPU_TERNARY_CALL(sync, wide, routine, settings, ...) TILESIM_VECTOR(routine, 4, __VA_ARGS__)
#define SFPU_UNARY_CALL_NO_TEMPLATE_ARGS(sync, wide, routine, ...) TILESIM_VECTOR(routine, 1, __VA_ARGS__)
#define SFPU_BINARY_CALL_NO_TEMPLATE_ARGS(sync, wide, routine, ...) TILESIM_VECTOR(routine, 3, __VA_ARGS__)

#define SFPU_UNARY_INIT(...) tilesim::call("vector_init", __PRETTY_FUNCTION__)
#define SFPU_UNARY_INIT_FN_ARGS(kind, routine, settings, ...) tilesim::call("vector_init", __PRETTY_FUNCTION__, __VA_ARGS__)
#define SFPU_BINARY_INIT_FN_ARGS SFPU_UNARY_INIT_FN_ARGS
#define SFPU_UNARY_INIT_FN SFPU_UNARY_INIT
#define SFPU_BINARY_INIT SFPU_UNARY_INIT
#define SFPU_BINARY_INIT_FN SFPU_UNARY_INIT
#define SFPU_BINARY_INIT_FN_NO_ARGS SFPU_UNARY_INIT
#define SFPU_TERNARY_INIT SFPU_UNARY_INIT
#define SFPU_TERNARY_INIT_FN SFPU_UNARY_INIT

template <auto...>
TILESIM_INLINE void llk_math_eltwise_unary_sfpu_init(
    void (*)() = nullptr, std::source_location caller = std::source_location::current()) {
    tilesim::call("vector_init", caller.function_name());
}
#define llk_math_eltwise_binary_sfpu_init llk_math_eltwise_unary_sfpu_init

// A routine of the kernel's own.
template <class Routine, class... A>
TILESIM_INLINE void _llk_math_eltwise_unary_sfpu_params_(Routine, A...) { tilesim::call("code written in SFPI"); }
#define _llk_math_eltwise_binary_sfpu_params_ _llk_math_eltwise_unary_sfpu_params_

}  // namespace ckernel
