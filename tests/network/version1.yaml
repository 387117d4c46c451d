# Tenstorrent Wormhole B0, as on an n150 card.
version: 1
name: wormhole
grid: [8, 8]
clock_ghz: {value: 1.0, basis: documented, source: tt-isa-documentation}
l1_bytes: {value: 1499136, basis: documented, source: Metalium's dev_mem_map.h}
l1_reserved_bytes: {value: 105824, basis: guessed, source: firmware plus Blackhole's 69 KiB of kernels}
max_buffers: {value: 32, basis: documented, source: Metalium's circular_buffer_constants.h}
link_bytes: {value: 32, basis: documented, source: tt-isa-documentation}
dram_banks: {value: 12, basis: documented, source: Metalium's SoC descriptor}
dram_bank_bytes: {value: 1073741824, basis: documented, source: Metalium's SoC descriptor}
dram_read_alignment: {value: 32, basis: documented, source: Metalium's noc_parameters.h}

die:  # from Metalium's SoC descriptor; harvesting is taken to remove the last rows
  torus: [10, 12]
  worker_columns: [1, 2, 3, 4, 6, 7, 8, 9]
  worker_rows: [1, 2, 3, 4, 5, 7, 8, 9, 10, 11]
  bank_positions:
    - [[0, 11], [0, 1], [0, 5], [0, 7], [5, 1], [5, 11], [5, 2], [5, 9], [5, 8], [5, 3], [5, 5], [5, 7]]
    - [[0, 11], [0, 1], [0, 5], [0, 7], [5, 1], [5, 11], [5, 2], [5, 9], [5, 8], [5, 3], [5, 5], [5, 7]]

noc:
  packet_flits: {value: 256, basis: documented, source: tt-isa-documentation}
  hop_cycles: {value: 9, basis: documented, source: tt-isa-documentation}
  port_cycles: {value: 28, basis: fitted, source: tt-low-level-documentation}
  l1_read_cycles: {value: 0, basis: measured, source: tt-low-level-documentation}
  read_efficiency: {value: 0.9, basis: measured, source: tt-low-level-documentation}
  write_efficiency:
    - {value: 0.98, basis: measured, source: tt-low-level-documentation}
    - {value: 0.9, basis: measured, source: tt-low-level-documentation}
  atomic_cycles: {value: 12, basis: guessed, source: as on Blackhole}
  read_backlog_packets: {value: 8, basis: fitted, source: tt-npe's traces}
  request_backlog_packets: {value: 32, basis: guessed, source: a few routers' buffers}
  read_blocking: {value: 0.14, basis: fitted, source: tt-npe's traces}
  request_blocking: {value: 0.14, basis: fitted, source: tt-low-level-documentation}
  multicast_setup_cycles: {value: 5, basis: measured, source: tt-low-level-documentation}
  multicast_hop_cycles: {value: 16, basis: measured, source: tt-low-level-documentation}
  multicast_blocking: {value: 0.32, basis: fitted, source: tt-low-level-documentation}

dram:
  bytes_per_cycle: {value: 22.3, basis: measured, source: tt-low-level-documentation}
  access_cycles: {value: 1, basis: fitted, source: tt-low-level-documentation}
  read_cycles: {value: 92, basis: fitted, source: tt-low-level-documentation}
  write_cycles: {value: 114, basis: fitted, source: tt-low-level-documentation}
  queue_cycles: {value: 60, basis: fitted, source: tt-low-level-documentation}
  shortest_read_cycles: {value: 10, basis: fitted, source: tt-low-level-documentation}
  request_backlog_packets: {value: 128, basis: guessed, source: a column of routers' buffers}
  full_write_bytes: {value: 128, basis: measured, source: tt-low-level-documentation}
  partial_write_cycles: {value: 64, basis: measured, source: tt-low-level-documentation}

dataflow:
  read_cycles: {value: 20, basis: fitted, source: tt-low-level-documentation}
  write_cycles: {value: 23, basis: fitted, source: tt-low-level-documentation}
  read_with_state_cycles: {value: 17, basis: measured, source: tt-low-level-documentation}
  write_with_state_cycles: {value: 20, basis: measured, source: tt-low-level-documentation}
  multicast_cycles: {value: 22, basis: measured, source: tt-low-level-documentation}
  atomic_cycles: {value: 22, basis: guessed, source: as a write}
  new_peer_cycles: {value: 12, basis: fitted, source: tt-low-level-documentation}
  page_lookup_cycles: {value: 1, basis: fitted, source: tt-low-level-documentation}
  barrier_cycles: {value: 12, basis: fitted, source: tt-low-level-documentation}
  buffer_cycles: {value: 29, basis: guessed, source: as on Blackhole}
  semaphore_cycles: {value: 8, basis: guessed, source: one L1 access}
  load_cycles: {value: 8, basis: documented, source: tt-isa-documentation}
  store_cycles: {value: 5, basis: documented, source: tt-isa-documentation}

compute:
  buffer_cycles: {value: 5, basis: guessed, source: as on Blackhole}
  unpacker_bytes_per_cycle: {value: 41, basis: fitted, source: Metalium's matmul timings}
  both_unpackers_bytes_per_cycle: {value: 64, basis: documented, source: tt-isa-documentation}
  unpack_tile_cycles: {value: 16, basis: guessed, source: a face of source registers in four cycles}
  unpack_copy_cycles: {value: 45, basis: guessed, source: as on Blackhole}
  unpack_to_dest_cycles: {value: 126, basis: guessed, source: as on Blackhole}
  unpack_reconfig_cycles: {value: 41, basis: guessed, source: as on Blackhole}
  math_copy_cycles: {value: 30, basis: guessed, source: as on Blackhole}
  matmul_phase_cycles: {value: 18.2, basis: fitted, source: Metalium's matmul timings}
  matmul_issue_cycles: {value: 1.38, basis: fitted, source: Metalium's matmul timings}
  eltwise_phase_cycles: {value: 8, basis: documented, source: tt-isa-documentation}
  reduce_column_cycles: {value: 50, basis: guessed, source: about a copy}
  reduce_row_cycles: {value: 100, basis: guessed, source: a transpose more than by column}
  operation_change_cycles: {value: 40, basis: guessed, source: as an unpacker reconfiguration}
  math_handover_cycles: {value: 21, basis: guessed, source: as on Blackhole}
  pack_handover_cycles: {value: 21, basis: guessed, source: as on Blackhole}
  pack_tile_cycles: {value: 31, basis: guessed, source: as on Blackhole}
  pack_bytes_per_cycle: {value: 64, basis: documented, source: tt-isa-documentation}
  pack_accumulate_factor: {value: 2, basis: documented, source: tt-isa-documentation}
  pack_reconfig_cycles: {value: 121, basis: guessed, source: as on Blackhole}

sfpu:
  fill: {value: 64, basis: guessed, source: two instructions a row}
  simple: {value: 142, basis: guessed, source: as on Blackhole}
  binary: {value: 167, basis: guessed, source: as on Blackhole}
  maximum: {value: 228, basis: guessed, source: as on Blackhole}
  recip: {value: 368, basis: guessed, source: as on Blackhole}
  rsqrt: {value: 655, basis: guessed, source: as on Blackhole}
  sqrt: {value: 718, basis: guessed, source: as on Blackhole}
  exp: {value: 990, basis: guessed, source: as on Blackhole}
  log: {value: 990, basis: guessed, source: as exp}
  sigmoid: {value: 1375, basis: guessed, source: as on Blackhole}
  silu: {value: 1498, basis: guessed, source: as on Blackhole}
  tanh: {value: 2454, basis: guessed, source: as on Blackhole}
  erf: {value: 2460, basis: guessed, source: as on Blackhole}
  gelu: {value: 2849, basis: guessed, source: as on Blackhole}

launch:
  command_cycles: {value: 2550, basis: measured, source: Metalium's dispatch benchmark}
  processor_cycles: {value: 110, basis: measured, source: Metalium's dispatch benchmark}
  core_cycles: {value: 0, basis: guessed, source: Metalium launches by multicast}
  warm_up_cycles: {value: 0, basis: guessed, source: Metalium loads the kernels at every launch}
