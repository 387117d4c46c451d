# Tenstorrent Blackhole, as on a p150 card.
version: 1
name: blackhole
architecture: blackhole
grid: [13, 10]
clock_ghz: {value: 1.35, basis: documented, source: tt-isa-documentation}
l1_bytes: {value: 1572864, basis: documented, source: Metalium's dev_mem_map.h}
l1_reserved_bytes: {value: 111744, basis: measured, source: Komorebi's lesson 3}
max_buffers: {value: 64, basis: documented, source: Metalium's circular_buffer_constants.h}
link_bytes: {value: 64, basis: documented, source: tt-isa-documentation}
dram_banks: {value: 8, basis: documented, source: Metalium's SoC descriptor}
dram_bank_bytes: {value: 4294967296, basis: documented, source: Metalium's SoC descriptor}
dram_read_alignment: {value: 64, basis: documented, source: Metalium's noc_parameters.h}

die:  # from Metalium's SoC descriptor
  torus: [17, 12]
  worker_columns: [1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16]
  worker_rows: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  bank_positions:
    - [[0, 11], [0, 2], [0, 9], [0, 5], [9, 11], [9, 3], [9, 8], [9, 6]]
    - [[0, 1], [0, 10], [0, 4], [0, 7], [9, 1], [9, 10], [9, 4], [9, 7]]

noc:
  packet_flits: {value: 256, basis: documented, source: tt-isa-documentation}
  hop_cycles: {value: 9, basis: documented, source: tt-isa-documentation}
  port_cycles: {value: 18, basis: fitted, source: tt-low-level-documentation}
  packet_gap_cycles: {value: 2, basis: fitted, source: tt-low-level-documentation}
  buffer_flits: {value: 16, basis: measured, source: tt-sim's cores that share a bank}
  reserved_flits: {value: 1, basis: fitted, source: tt-low-level-documentation}
  shared_flits: {value: 42, basis: fitted, source: tt-low-level-documentation}
  sharing_delay: {value: 1.0, basis: fitted, source: tt-low-level-documentation}
  l1_streams: {value: 1.9, basis: guessed, source: as on Wormhole}
  l1_read_cycles: {value: 31, basis: fitted, source: tt-low-level-documentation}
  request_cycles: {value: 12, basis: measured, source: tt-low-level-documentation}
  pending_l1_reads: {value: 7, basis: fitted, source: tt-low-level-documentation}
  read_efficiency: {value: 0.975, basis: measured, source: tt-low-level-documentation}
  write_efficiency: {value: 0.98, basis: measured, source: tt-low-level-documentation}
  atomic_cycles: {value: 12, basis: measured, source: Komorebi's message costs}
  multicast_setup_cycles: {value: 5, basis: measured, source: tt-low-level-documentation}
  multicast_hop_cycles: {value: 16, basis: measured, source: tt-low-level-documentation}
  multicast_backoff_cycles: {value: 256, basis: fitted, source: tt-low-level-documentation}
  multicast_backoff_doublings: {value: 7, basis: fitted, source: tt-low-level-documentation}

dram:
  bytes_per_cycle: {value: 46.9, basis: measured, source: tt-low-level-documentation}
  access_cycles: {value: 0, basis: fitted, source: tt-low-level-documentation}
  read_cycles: {value: 134, basis: fitted, source: tt-low-level-documentation}
  write_cycles: {value: 15, basis: fitted, source: tt-low-level-documentation}
  queue_cycles: {value: 20, basis: fitted, source: tt-low-level-documentation}
  shortest_read_cycles: {value: 17, basis: fitted, source: tt-low-level-documentation}
  pending_reads: {value: 40, basis: fitted, source: tt-sim's cores that share a bank}
  burst_bytes: {value: 64, basis: documented, source: a burst of GDDR6 on both of its channels}
  row_bytes: {value: 8192, basis: measured, source: tt-low-level-documentation}
  same_row_efficiency: {value: 0.88, basis: measured, source: tt-low-level-documentation}
  mixed_efficiency: {value: 0.87, basis: fitted, source: the copies in tt-low-level-documentation}
  full_write_bytes: {value: 0, basis: measured, source: tt-low-level-documentation}
  partial_write_cycles: {value: 0, basis: measured, source: tt-low-level-documentation}

dataflow:
  read_cycles: {value: 19, basis: fitted, source: tt-low-level-documentation}
  write_cycles: {value: 24, basis: fitted, source: tt-low-level-documentation}
  read_with_state_cycles: {value: 17, basis: guessed, source: as on Wormhole}
  write_with_state_cycles: {value: 20, basis: measured, source: tt-low-level-documentation}
  multicast_cycles: {value: 23, basis: measured, source: tt-low-level-documentation}
  atomic_cycles: {value: 23, basis: fitted, source: tt-low-level-documentation}
  new_peer_cycles: {value: 14, basis: fitted, source: tt-low-level-documentation}
  page_lookup_cycles: {value: 3, basis: fitted, source: tt-low-level-documentation}
  barrier_cycles: {value: 12, basis: fitted, source: tt-low-level-documentation}
  buffer_cycles: {value: 29, basis: measured, source: Komorebi's page turns}
  semaphore_cycles: {value: 8, basis: guessed, source: one L1 access}
  load_cycles: {value: 8, basis: guessed, source: as on Wormhole}
  store_cycles: {value: 5, basis: guessed, source: as on Wormhole}

compute:
  buffer_cycles: {value: 5, basis: guessed, source: between what Komorebi's loops and its page turns imply}
  unpacker_bytes_per_cycle: {value: 97, basis: measured, source: Komorebi's tile costs}
  both_unpackers_bytes_per_cycle: {value: 128, basis: measured, source: Komorebi's tile costs}
  unpack_tile_cycles: {value: 30, basis: measured, source: Komorebi's tile costs}
  unpack_copy_cycles: {value: 45, basis: measured, source: Komorebi's tile costs}
  unpack_to_dest_cycles: {value: 126, basis: measured, source: Komorebi's tile costs}
  unpack_reconfig_cycles: {value: 41, basis: measured, source: Komorebi's tile costs}
  math_copy_cycles: {value: 30, basis: fitted, source: Komorebi's tile costs}
  matmul_phase_cycles: {value: 16, basis: documented, source: tt-isa-documentation}
  matmul_issue_cycles: {value: 3.04, basis: fitted, source: Komorebi's tile costs}
  eltwise_phase_cycles: {value: 8, basis: guessed, source: as on Wormhole}
  reduce_column_cycles: {value: 50, basis: guessed, source: about a copy}
  reduce_row_cycles: {value: 100, basis: guessed, source: a transpose more than by column}
  operation_change_cycles: {value: 40, basis: guessed, source: as an unpacker reconfiguration}
  math_handover_cycles: {value: 21, basis: measured, source: Komorebi's tile costs}
  pack_handover_cycles: {value: 21, basis: measured, source: Komorebi's tile costs}
  pack_tile_cycles: {value: 31, basis: fitted, source: Komorebi's tile costs}
  pack_bytes_per_cycle: {value: 95, basis: measured, source: Komorebi's tile costs}
  pack_accumulate_factor: {value: 2, basis: guessed, source: as on Wormhole}
  pack_reconfig_cycles: {value: 121, basis: measured, source: Komorebi's tile costs}

sfpu:
  fill: {value: 64, basis: counted, source: 2 cycles a row in Metalium's routine}
  simple: {value: 142, basis: measured, source: Komorebi's tile costs}
  binary: {value: 167, basis: measured, source: Komorebi's tile costs}
  maximum: {value: 228, basis: measured, source: Komorebi's tile costs}
  recip: {value: 368, basis: measured, source: Komorebi's tile costs}
  rsqrt: {value: 655, basis: measured, source: Komorebi's tile costs}
  sqrt: {value: 718, basis: measured, source: Komorebi's tile costs}
  exp: {value: 990, basis: measured, source: Komorebi's tile costs}
  log: {value: 960, basis: guessed, source: as on Wormhole}
  sigmoid: {value: 1375, basis: measured, source: Komorebi's tile costs}
  silu: {value: 1498, basis: measured, source: Komorebi's tile costs}
  tanh: {value: 2454, basis: measured, source: Komorebi's tile costs}
  erf: {value: 2460, basis: measured, source: Komorebi's tile costs}
  gelu: {value: 2849, basis: measured, source: Metalium's exact GELU}
  gelu_tanh: {value: 2014, basis: measured, source: tt-metal issue 52407}
  softplus: {value: 1450, basis: guessed, source: as on Wormhole}
  exp2: {value: 1056, basis: measured, source: Komorebi's tile costs}
  expm1: {value: 1216, basis: guessed, source: as on Wormhole}
  log1p: {value: 1088, basis: guessed, source: as on Wormhole}
  sin: {value: 864, basis: guessed, source: as on Wormhole}
  power: {value: 2944, basis: guessed, source: as on Wormhole}
  rounding: {value: 512, basis: guessed, source: as on Wormhole}
  select: {value: 235, basis: measured, source: Komorebi's tile costs}
  clamp: {value: 298, basis: guessed, source: as on Wormhole}
  typecast: {value: 96, basis: documented, source: three cycles a row in Metalium's usual routines}
  integer_multiply: {value: 256, basis: documented, source: eight cycles a row in Metalium's routine}
  fast_exp: {value: 70, basis: measured, source: tt-metal issue 55760}
  fast_sqrt: {value: 449, basis: guessed, source: the same share of sqrt as on Wormhole}
  fast_rsqrt: {value: 476, basis: guessed, source: the same share of rsqrt as on Wormhole}
  fast_sigmoid: {value: 224, basis: guessed, source: as on Wormhole}
  fast_tanh: {value: 160, basis: guessed, source: as on Wormhole}
  fast_gelu: {value: 223, basis: measured, source: tt-metal issue 52407}
  wide_factors:  # Komorebi's routines take as long in either Dst
    expm1: {value: 1.45, basis: guessed, source: as on Wormhole}
    log: {value: 1.50, basis: guessed, source: as on Wormhole}
    log1p: {value: 1.44, basis: guessed, source: as on Wormhole}

launch:
  command_cycles: {value: 2150, basis: measured, source: Komorebi's lesson 5}
  processor_cycles: {value: 45, basis: measured, source: Metalium's dispatch benchmark}
  core_cycles: {value: 9, basis: fitted, source: Komorebi's lessons}
  warm_up_cycles: {value: 600, basis: measured, source: Komorebi's lessons 5 and 43}
  start_cycles: {value: 500, basis: fitted, source: the shortest operations in tt-perf-report's profiles}
