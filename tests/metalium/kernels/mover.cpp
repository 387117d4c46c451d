// Many small readers and writers in one file, so that one compilation serves every test.
// The first argument chooses one, by its place in `cases`. A comment names each line that a test looks for.
#include "api/dataflow/dataflow_api.h"

constexpr uint32_t IN = 0, SECOND = 1, OUT = 2, SCRATCH = 3, BYTES = 2048;
constexpr auto in_dram = TensorAccessorArgs<0>();
using Words = volatile uint32_t*;

static uint32_t arg(int index) { return get_arg_val<uint32_t>(1 + index); }
static Words scratch() { return Words(get_write_ptr(SCRATCH)); }
static Words semaphore() { return Words(get_semaphore(0)); }

static void fetch(uint32_t cb, uint32_t address, uint32_t page, bool waits = true) {
    cb_reserve_back(cb, 1);
    noc_async_read_page(page, TensorAccessor(in_dram, address), get_write_ptr(cb));  // read
    if (waits) noc_async_read_barrier();
    cb_push_back(cb, 1);  // push
}

static void save(uint32_t from) {
    noc_async_write_page(0, TensorAccessor(in_dram, arg(0)), from);
    noc_async_write_barrier();
}

void read_pairs() {
    for (uint32_t page = 0; page < arg(2); ++page) {
        fetch(IN, arg(0), page);
        fetch(SECOND, arg(1), page);
    }
}

void write_all() {
    for (uint32_t page = 0; page < arg(1); ++page) {
        DeviceZoneScopedN("page");
        cb_wait_front(OUT, 1);  // wait
        noc_async_write_page(page, TensorAccessor(in_dram, arg(0)), get_read_ptr(OUT));
        noc_async_write_barrier();  // write barrier
        cb_pop_front(OUT, 1);
    }
}

void arithmetic() {
    Words out = scratch();
    for (uint32_t pair = 0; pair < arg(1); ++pair) {
        const uint32_t a = arg(2 + 2 * pair), b = arg(3 + 2 * pair);
        const int32_t x = a, y = b;
        volatile int8_t byte = a;
        volatile int16_t half = b;
        const uint32_t results[] = {
            a + b, a - b, a * b, a / b, a % b, uint32_t(x / y), uint32_t(x % y), a << (b & 31), a >> (b & 31),
            uint32_t(x >> (b & 31)), uint32_t((a < b) + 2 * (x < y)), (a & b) ^ (a | 0x555),
            uint32_t(uint64_t(a) * b >> 32), uint32_t(int64_t(x) * y >> 32), uint32_t(int64_t(x) * b >> 32),
            uint32_t(byte + half)};
        for (uint32_t result : results) *out++ = result;
    }
    save(uint32_t(scratch()));
}

void count_down() {
    for (uint32_t left = arg(0); left; --left) asm volatile("nop");
}

void print() { DPRINT("{} and {:x}, {}\n", arg(0), arg(1), get_common_arg_val<uint32_t>(0) + GREETING); }

void multicast_and_count() {
    const uint64_t others = get_noc_multicast_addr(1, 0, 2, 0, 0);
    if (my_x[0] == 0) {
        scratch()[0] = 40;
        noc_async_write_multicast(uint32_t(scratch()), others | uint32_t(scratch()), 16, 2);
        noc_async_write_barrier();
        noc_semaphore_inc_multicast(others | get_semaphore(0), 2, 2);
        noc_async_atomic_barrier();
    } else {
        noc_semaphore_wait(semaphore(), 2);
        DPRINT("{}\n", scratch()[0] + my_x[0]);
    }
}

void poll() {
    if (my_x[0] == 1) {
        while (*semaphore() == 0) invalidate_l1_cache();  // poll
        DPRINT("{}\n", *semaphore());
    } else if (arg(0)) {
        count_down();
        noc_inline_dw_write(get_noc_addr(1, 0, get_semaphore(0)), 77);
        noc_async_write_barrier();
    }
}

void no_barrier() { fetch(IN, arg(0), 0, false); }

void load_too_soon() {
    noc_async_read_page(0, TensorAccessor(in_dram, arg(0)), uint32_t(scratch()));
    DPRINT("{}\n", scratch()[5]);  // early load
    noc_async_read_barrier();
}

void store_too_soon() {
    for (int word = 0; word < 512; ++word) scratch()[word] = word;
    noc_async_write_page(0, TensorAccessor(in_dram, arg(0)), uint32_t(scratch()));
    scratch()[100] = 0;  // early store
    noc_async_write_barrier();
}

void store_at() { *Words(arg(0)) = 1; }  // store at

void jump_to() {
    reinterpret_cast<void (*)()>(arg(0))();  // jump
    count_down();
}

void recurse() { volatile char own[256]; own[0] = 1; if (arg(0)) recurse(); own[1] = own[0]; }  // recurse

void loop() {
    for (uint32_t step = 0, end = arg(0); step != end; step = (step + 2) % 64) asm volatile("nop");  // loop
}

void feed_itself() {
    for (uint32_t left = arg(0); left; --left) {
        cb_reserve_back(IN, 1), cb_push_back(IN, 1), cb_wait_front(IN, 1), cb_pop_front(IN, 1);
    }
}

void trap() { __builtin_trap(); }  // trap

void missing_argument() { DPRINT("{}\n", get_arg_val<uint32_t>(9)); }  // missing argument

void push_a_constant() {
    for (int word = 0; word < 512; ++word) Words(get_write_ptr(SECOND))[word] = 0x40004000;
    cb_push_back(SECOND, 1);  // push of a constant
    for (uint32_t page = 0; page < arg(1); ++page) fetch(IN, arg(0), page);
}

void push_a_constant_late() {
    fetch(IN, arg(0), 0);
    fetch(SECOND, arg(0), 0);
}

void read_a_margin() {
    noc_async_read(TensorAccessor(in_dram, arg(0)).get_noc_addr(0), uint32_t(scratch()), BYTES + 32);  // margin
    noc_async_read_barrier();
    DPRINT("{}\n", scratch()[arg(1)]);
}

void signal_twice() {
    if (my_x[0] == 1) return noc_semaphore_wait(semaphore(), 1);  // exact wait
    *semaphore() = 1;
    noc_semaphore_set_multicast(get_semaphore(0), get_noc_multicast_addr(1, 0, 1, 0, get_semaphore(0)), 1);
    if (arg(1)) {
        noc_async_read_page(0, TensorAccessor(in_dram, arg(2)), uint32_t(scratch()));
        noc_async_read_barrier();
    }
    count_down();
    noc_semaphore_set(semaphore(), 2);  // second value
    noc_semaphore_set_multicast(get_semaphore(0), get_noc_multicast_addr(1, 0, 1, 0, get_semaphore(0)), 1);
    noc_async_write_barrier();
}

void signal_and_return() {
    if (my_x[0] == 1) {
        if (arg(0)) noc_semaphore_wait(semaphore(), 1);
        return;
    }
    *semaphore() = 1;
    noc_semaphore_set_remote(get_semaphore(0), get_noc_addr(1, 0, get_semaphore(0)));  // last signal
}

void multicast_to_a_bystander() {
    if (my_x[0] == 2) {
        noc_semaphore_wait(semaphore(), 2);
        if (arg(0)) DPRINT("{}\n", scratch()[0]);
        return;
    }
    for (int word = 0; word < 512; ++word) scratch()[word] = word;
    noc_async_write_multicast(uint32_t(scratch()), get_noc_multicast_addr(2, 0, 2, 0, uint32_t(scratch())), BYTES, 1);
    noc_async_write_barrier();
    noc_semaphore_inc(get_noc_addr(2, 0, get_semaphore(0)), 1);
    noc_async_atomic_barrier();
}

void (*const cases[])() = {
    read_pairs, write_all, arithmetic, count_down, print, multicast_and_count, poll, no_barrier, load_too_soon,
    store_too_soon, store_at, jump_to, recurse, loop, trap, missing_argument, push_a_constant,
    push_a_constant_late, read_a_margin, signal_twice, multicast_to_a_bystander, feed_itself, signal_and_return};

void kernel_main() { cases[get_arg_val<uint32_t>(0)](); }
