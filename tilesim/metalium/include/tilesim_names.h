// What a kernel with named arguments needs, besides the names themselves.
#pragma once

#include "experimental/kernel_args.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/semaphore_binding_token.h"
#include "api/scratchpad_binding_token.h"
#include "api/tensor/tensor_binding_token.h"
#include "internal/template_string.h"

namespace tilesim {
constexpr auto buffer(uint16_t index) {
    constexpr auto in_turn = dfb::AccessPattern::STRIDED;
    return DFBBindingToken<in_turn, in_turn>(index, {unpack_src_format[index]});
}
}  // namespace tilesim

inline uint32_t get_vararg(uint32_t n) { return get_arg_val<uint32_t>(TILESIM_FIRST_VARARG + n); }
inline uint32_t get_common_vararg(uint32_t n) { return get_common_arg_val<uint32_t>(TILESIM_FIRST_COMMON_VARARG + n); }
constexpr uint32_t get_num_compile_time_varargs() { return TILESIM_COMPILE_TIME_VARARGS; }
constexpr uint32_t get_compile_time_vararg(uint32_t n) { return kernel_compile_time_args[n]; }
template <uint32_t n>
constexpr uint32_t get_compile_time_vararg() { return get_ct_arg<n>(); }
