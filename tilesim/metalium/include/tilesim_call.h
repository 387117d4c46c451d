// How a kernel reaches the simulator: it lists a call's name and arguments, and runs `ecall`.
// This file is precompiled. tilesim charges nothing for the instructions of its own headers.
#pragma once

// As in Tenstorrent's toolchain, since overloads and std::min tell `long` from `int`.
typedef unsigned long uint32_t;
typedef long int32_t;
#define __DEFINED_uint32_t
#define __DEFINED_int32_t

#define uint musl_uint
#include <sys/types.h>
#undef uint
typedef uint32_t uint;

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <source_location>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#undef M_PI  // kernels have their own

#define TILESIM_INLINE inline __attribute__((always_inline))

namespace tilesim {

template <class T>
TILESIM_INLINE uint64_t word(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
        return __builtin_bit_cast(uint32_t, float(value));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        return uint64_t(value);
    } else if constexpr (std::is_pointer_v<std::decay_t<T>>) {
        return uintptr_t(value);
    } else if constexpr (std::is_convertible_v<T, uint32_t>) {
        return uint32_t(value);
    } else {
        uint64_t bytes = 0;
        __builtin_memcpy(&bytes, &value, sizeof(T) < 8 ? sizeof(T) : 8);
        return bytes;
    }
}

// The simulator runs on past a call and acts on it later, unless the kernel needs its answer.
template <bool needs_answer = false, class... Arguments>
TILESIM_INLINE uint32_t call(const char* name, Arguments... arguments) {
    const uint64_t words[] = {word(name), word(arguments)...};
    register uintptr_t list asm("a0") = uintptr_t(words);
    register int length asm("a1") = (needs_answer ? -1 : 1) * int(1 + sizeof...(arguments));
    [[clang::nomerge]] asm volatile("ecall" : "+r"(list) : "r"(length) : "memory");
    return list;
}

struct Zone {
    TILESIM_INLINE Zone(const char* name) { call("enter_zone", name); }
    TILESIM_INLINE ~Zone() { call("leave_zone"); }
};

template <class... Values>
TILESIM_INLINE void print(const char* format, Values... values) {
    call(__PRETTY_FUNCTION__, format, values...);
}

// The card keeps these in each processor's own memory, and so does tilesim.
template <class Buffer>
TILESIM_INLINE void advance(const Buffer& buffer, uint32_t& pointer, uint32_t pages) {
    const uint32_t next = pointer + pages * buffer.fifo_page_size;
    pointer = next < buffer.fifo_limit ? next : next - buffer.fifo_size;
}

}  // namespace tilesim

// A function of Metalium's lowest layer, with any arguments. Its full name holds the template's.
// It is true, so that a loop which polls for the end of a transfer makes one call, which waits.
#define TILESIM_FUNCTION(name)                       \
    template <auto... T, class... A>                 \
    TILESIM_INLINE uint32_t name(A... arguments) {   \
        tilesim::call(__PRETTY_FUNCTION__, arguments...); \
        return true;                                 \
    }

// One whose whole effect is modelled at another call. `IMPLIED` in the simulator lists them, and says which.
#define TILESIM_IMPLIED(name)        \
    template <auto... T, class... A> \
    TILESIM_INLINE uint32_t name(A...) { return 255; }

// A routine of the vector unit. Most are only ever named, in an init call.
#define TILESIM_ROUTINE(name)        \
    template <auto... T, class... A> \
    TILESIM_INLINE void name(A... arguments) { tilesim::call(__PRETTY_FUNCTION__, arguments...); }
