// What the firmware gives a kernel. This comes after the kernel's own source.
#pragma once

// The simulator sets these before the kernel starts.
uint32_t *rta_l1_base, *crta_l1_base, *sem_l1_base[4];
uint8_t my_x[2], my_y[2], my_logical_x_, my_logical_y_, my_relative_x_, my_relative_y_;
CBInterface cb_interface[NUM_CIRCULAR_BUFFERS];

extern "C" {

extern void (*__init_array_start[])(), (*__init_array_end[])();

void _start() {
    for (auto construct = __init_array_start; construct != __init_array_end; ++construct) (*construct)();
    kernel_main();
    tilesim::call<true>("return");
}

int atexit(void (*)()) { return 0; }  // a kernel's statics are never destroyed on the card either

__attribute__((no_builtin, weak)) void* memmove(void* target, const void* source, size_t size) {
    auto to = static_cast<uint8_t*>(target);
    auto from = static_cast<const uint8_t*>(source);
    if (uintptr_t(to) - uintptr_t(from) < size) {
        while (size--) to[size] = from[size];
        return target;
    }
    for (; size >= 4 && (uintptr_t(to) | uintptr_t(from)) % 4 == 0; size -= 4, to += 4, from += 4)
        *reinterpret_cast<uint32_t*>(to) = *reinterpret_cast<const uint32_t*>(from);
    while (size--) *to++ = *from++;
    return target;
}

void* memcpy(void*, const void*, size_t) __attribute__((weak, alias("memmove")));

__attribute__((no_builtin, weak)) void* memset(void* target, int value, size_t size) {
    auto to = static_cast<uint8_t*>(target);
    for (; size >= 4 && uintptr_t(to) % 4 == 0; size -= 4, to += 4)
        *reinterpret_cast<uint32_t*>(to) = uint8_t(value) * 0x01010101u;
    while (size--) *to++ = value;
    return target;
}
}
