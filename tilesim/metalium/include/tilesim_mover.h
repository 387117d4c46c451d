// What a reader or a writer starts with: Metalium's dataflow API, with tilesim's waits in place of its polls.
#pragma once

#ifdef TILESIM_STANDALONE
#include "tilesim_standalone.h"
#else
#include "dev_mem_map.h"
#undef MEM_ZEROS_BASE
#define MEM_ZEROS_BASE TILESIM_ZEROS
#include "hostdev/dev_msgs.h"
#include "internal/tt-1xx/cache.h"
#include "noc_overlay_parameters.h"
#include "noc_parameters.h"

// The constants of noc_nonblocking_api.h, which tilesim replaces.
#define NOC_0_X(noc, size, x) (x)
#define NOC_0_Y(noc, size, y) (y)
#define NOC_0_X_PHYS_COORD(noc, size, x) (noc ? size - 1 - (x) : (x))
#define NOC_0_Y_PHYS_COORD NOC_0_X_PHYS_COORD
#define MY_NOC_ENCODING(noc) tilesim::call<true>("MY_NOC_ENCODING")
constexpr uint32_t NOC_ADDR_COORD_SHIFT = NOC_ADDR_LOCAL_BITS;
constexpr uint32_t NOC_PCIE_MASK = 0x1000000F;
constexpr uint8_t proc_type = PROCESSOR_INDEX;
enum class NocBarrierType { READS_NUM_ISSUED };
TILESIM_INLINE void clobber_all_memory() { asm volatile("" ::: "memory"); }
inline uint32_t noc_reads_num_issued[2];
#define TILESIM_QUEUES(prefix) \
    constexpr uint32_t prefix##_WR_CMD_BUF = 0, prefix##_RD_CMD_BUF = 1, prefix##_WR_REG_CMD_BUF = 2, prefix##_AT_CMD_BUF = 3;
TILESIM_QUEUES(BRISC) TILESIM_QUEUES(NCRISC) TILESIM_QUEUES(DYNAMIC_NOC_BRISC) TILESIM_QUEUES(DYNAMIC_NOC_NCRISC)

#define cb_reserve_back replaced_cb_reserve_back
#define cb_push_back replaced_cb_push_back
#define cb_wait_front replaced_cb_wait_front
#define cb_pop_front replaced_cb_pop_front
#define cb_pages_reservable_at_back replaced_cb_pages_reservable_at_back
#define cb_pages_available_at_front replaced_cb_pages_available_at_front
#define noc_semaphore_set replaced_noc_semaphore_set
#define noc_semaphore_wait replaced_noc_semaphore_wait
#define noc_semaphore_wait_min replaced_noc_semaphore_wait_min
#include "risc_common.h"
#include "hostdevcommon/kernel_structs.h"
#include "api/dataflow/dataflow_api.h"
#include "api/debug/dprint.h"
#undef cb_reserve_back
#undef cb_push_back
#undef cb_wait_front
#undef cb_pop_front
#undef cb_pages_reservable_at_back
#undef cb_pages_available_at_front
#undef noc_semaphore_set
#undef noc_semaphore_wait
#undef noc_semaphore_wait_min
#endif

#include "tilesim_debug.h"

TILESIM_INLINE void cb_reserve_back(uint32_t cb, uint32_t pages) { tilesim::call("cb_reserve_back", cb, pages); }
TILESIM_INLINE void cb_wait_front(uint32_t cb, uint32_t pages) { tilesim::call("cb_wait_front", cb, pages); }
TILESIM_INLINE void cb_push_back(uint32_t cb, uint32_t pages) {
    tilesim::call("cb_push_back", cb, pages);
    tilesim::advance(get_local_cb_interface(cb), get_local_cb_interface(cb).fifo_wr_ptr, pages);
}
TILESIM_INLINE void cb_pop_front(uint32_t cb, uint32_t pages) {
    tilesim::call("cb_pop_front", cb, pages);
    tilesim::advance(get_local_cb_interface(cb), get_local_cb_interface(cb).fifo_rd_ptr, pages);
}
TILESIM_INLINE bool cb_pages_reservable_at_back(uint32_t cb, uint32_t pages) {
    return tilesim::call<true>("cb_pages_reservable_at_back", cb, pages);
}
TILESIM_INLINE bool cb_pages_available_at_front(uint32_t cb, uint32_t pages) {
    return tilesim::call<true>("cb_pages_available_at_front", cb, pages);
}
TILESIM_INLINE void noc_semaphore_set(volatile uint32_t* word, uint32_t value) {
    tilesim::call("noc_semaphore_set", word, value);
}
TILESIM_INLINE void noc_semaphore_wait(volatile uint32_t* word, uint32_t value) {
    tilesim::call("noc_semaphore_wait", word, value);
}
TILESIM_INLINE void noc_semaphore_wait_min(volatile uint32_t* word, uint32_t value) {
    tilesim::call("noc_semaphore_wait_min", word, value);
}

// The simulator fills these tables before the kernel starts.
uint16_t dram_bank_to_noc_xy[2][NUM_DRAM_BANKS], l1_bank_to_noc_xy[2][NUM_L1_BANKS];
int32_t bank_to_dram_offset[NUM_DRAM_BANKS], bank_to_l1_offset[NUM_L1_BANKS];
