# Tenstorrent Wormhole B0, as on an n150 card.
version: 1
name: wormhole
architecture: wormhole
grid: [8, 8]
clock_ghz: {value: 1.0, basis: documented, source: tt-isa-documentation}
l1_bytes: {value: 1499136, basis: documented, source: Metalium's dev_mem_map.h}
l1_reserved_bytes: {value: 105824, basis: guessed, source: firmware plus Blackhole's 69 KiB of kernels}
max_buffers: {value: 32, basis: documented, source: Metalium's circular_buffer_constants.h}
link_bytes: {value: 32, basis: documented, source: tt-isa-documentation}
dram_banks: {value: 12, basis: documented, source: Metalium's SoC descriptor}
dram_bank_bytes: {value: 1073741824, basis: documented, source: Metalium's SoC descriptor}
dram_read_alignment: {value: 32, basis: documented, source: Metalium's noc_parameters.h}

die:  # from Metalium's SoC descriptor
  torus: [10, 12]
  worker_columns: [1, 2, 3, 4, 6, 7, 8, 9]
  worker_rows: [1, 2, 3, 4, 5, 7, 8, 9, 10, 11]
  fused_rows: [5]  # as on the card of tt-low-level-documentation, going by its multicasts
  bank_positions:
    - [[0, 11], [0, 1], [0, 5], [0, 7], [5, 1], [5, 11], [5, 2], [5, 9], [5, 8], [5, 3], [5, 5], [5, 7]]
    - [[0, 11], [0, 1], [0, 5], [0, 7], [5, 1], [5, 11], [5, 2], [5, 9], [5, 8], [5, 3], [5, 5], [5, 7]]

noc:
  packet_flits: {value: 256, basis: documented, source: tt-isa-documentation}
  hop_cycles: {value: 9, basis: documented, source: tt-isa-documentation}
  port_cycles: {value: 17, basis: fitted, source: tt-low-level-documentation}
  packet_gap_cycles: {value: 2, basis: fitted, source: tt-low-level-documentation}
  buffer_flits: {value: 16, basis: measured, source: tt-sim's cores that share a bank}
  reserved_flits: {value: 1, basis: fitted, source: tt-low-level-documentation}
  shared_flits: {value: 42, basis: fitted, source: tt-low-level-documentation}
  sharing_delay: {value: 1.2, basis: fitted, source: tt-npe's traces}
  l1_streams: {value: 1.9, basis: fitted, source: tt-npe's traces}
  l1_read_cycles: {value: 0, basis: measured, source: tt-low-level-documentation}
  request_cycles: {value: 12, basis: measured, source: tt-low-level-documentation}
  pending_l1_reads: {value: 7, basis: fitted, source: tt-low-level-documentation}
  read_efficiency:
    - {value: 0.95, basis: measured, source: between tt-npe's traces and tt-low-level-documentation}
    - {value: 0.9, basis: measured, source: tt-low-level-documentation}
  write_efficiency:
    - {value: 0.98, basis: measured, source: tt-low-level-documentation}
    - {value: 0.9, basis: measured, source: tt-low-level-documentation}
  atomic_cycles: {value: 12, basis: guessed, source: as on Blackhole}
  multicast_setup_cycles: {value: 5, basis: measured, source: tt-low-level-documentation}
  multicast_hop_cycles: {value: 16, basis: measured, source: tt-low-level-documentation}
  multicast_backoff_cycles: {value: 192, basis: fitted, source: tt-low-level-documentation}
  multicast_backoff_doublings: {value: 7, basis: fitted, source: tt-low-level-documentation}

dram:
  bytes_per_cycle: {value: 22.3, basis: measured, source: tt-low-level-documentation}
  access_cycles: {value: 0, basis: fitted, source: tt-low-level-documentation}
  read_cycles: {value: 92, basis: fitted, source: tt-low-level-documentation}
  write_cycles: {value: 114, basis: fitted, source: tt-low-level-documentation}
  queue_cycles: {value: 30, basis: fitted, source: tt-low-level-documentation}
  shortest_read_cycles: {value: 7, basis: fitted, source: tt-low-level-documentation}
  pending_reads: {value: 32, basis: fitted, source: tt-sim's cores that share a bank}
  burst_bytes: {value: 64, basis: documented, source: a burst of GDDR6 on both of its channels}
  row_bytes: {value: 0, basis: measured, source: tt-low-level-documentation}
  same_row_efficiency: {value: 1, basis: measured, source: tt-low-level-documentation}
  mixed_efficiency: {value: 0.75, basis: fitted, source: the copies in tt-low-level-documentation}
  full_write_bytes: {value: 128, basis: measured, source: tt-low-level-documentation}
  partial_write_cycles: {value: 64, basis: measured, source: tt-low-level-documentation}

dataflow:
  read_cycles: {value: 20, basis: fitted, source: tt-low-level-documentation}
  write_cycles: {value: 23, basis: fitted, source: tt-low-level-documentation}
  read_with_state_cycles: {value: 17, basis: measured, source: tt-low-level-documentation}
  write_with_state_cycles: {value: 20, basis: measured, source: tt-low-level-documentation}
  multicast_cycles: {value: 22, basis: measured, source: tt-low-level-documentation}
  atomic_cycles: {value: 22, basis: fitted, source: tt-low-level-documentation}
  new_peer_cycles: {value: 13, basis: fitted, source: tt-low-level-documentation}
  page_lookup_cycles: {value: 3, basis: fitted, source: tt-low-level-documentation}
  barrier_cycles: {value: 12, basis: fitted, source: tt-low-level-documentation}
  buffer_cycles: {value: 12, basis: fitted, source: tt-low-level-documentation}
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
  fill: {value: 64, basis: counted, source: 2 cycles a row in Metalium's routine}
  simple: {value: 142, basis: guessed, source: as on Blackhole}
  binary: {value: 167, basis: guessed, source: as on Blackhole}
  maximum: {value: 228, basis: guessed, source: as on Blackhole}
  recip: {value: 1059, basis: measured, source: tt-metal pull request 54938}
  rsqrt: {value: 1056, basis: counted, source: 33 cycles a row in Metalium's routine}
  sqrt: {value: 1024, basis: counted, source: 32 cycles a row in Metalium's routine}
  exp: {value: 704, basis: counted, source: 22 cycles a row in Metalium's routine}
  log: {value: 960, basis: counted, source: 30 cycles a row in Metalium's routine}
  sigmoid: {value: 1408, basis: counted, source: 44 cycles a row in Metalium's routine}
  silu: {value: 1472, basis: counted, source: 46 cycles a row in Metalium's routine}
  tanh: {value: 512, basis: counted, source: 16 cycles a row in Metalium's routine}
  erf: {value: 2460, basis: guessed, source: as on Blackhole}
  gelu: {value: 2849, basis: guessed, source: as on Blackhole}
  gelu_tanh: {value: 2014, basis: guessed, source: as on Blackhole}
  softplus: {value: 1450, basis: measured, source: tt-metal pull request 54938}
  exp2: {value: 704, basis: guessed, source: as exp}
  expm1: {value: 1216, basis: counted, source: 38 cycles a row in Metalium's routine}
  log1p: {value: 1088, basis: counted, source: 34 cycles a row in Metalium's routine}
  sin: {value: 864, basis: counted, source: 27 cycles a row in Metalium's routine}
  power: {value: 2944, basis: counted, source: 92 cycles a row in Metalium's routine}
  rounding: {value: 512, basis: counted, source: 16 cycles a row in Metalium's routine for floor}
  select: {value: 235, basis: guessed, source: as on Blackhole}
  clamp: {value: 298, basis: measured, source: tt-metal pull request 54938}
  typecast: {value: 96, basis: documented, source: three cycles a row in Metalium's usual routines}
  integer_multiply: {value: 960, basis: counted, source: 30 cycles a row in Metalium's routine}
  fast_exp: {value: 68, basis: documented, source: Metalium's routine}
  fast_sqrt: {value: 640, basis: counted, source: 20 cycles a row in Metalium's routine}
  fast_rsqrt: {value: 768, basis: counted, source: 24 cycles a row in Metalium's routine}
  fast_sigmoid: {value: 224, basis: counted, source: 7 cycles a row in Metalium's routine}
  fast_tanh: {value: 160, basis: counted, source: 5 cycles a row in Metalium's routine}
  fast_gelu: {value: 223, basis: guessed, source: as on Blackhole}
  wide_factors:
    exp: {value: 2.00, basis: counted, source: 44 cycles a row in Metalium's routine}
    expm1: {value: 1.45, basis: counted, source: 55 cycles a row in Metalium's routine}
    log: {value: 1.50, basis: counted, source: 45 cycles a row in Metalium's routine}
    log1p: {value: 1.44, basis: counted, source: 49 cycles a row in Metalium's routine}
    sigmoid: {value: 1.43, basis: counted, source: 63 cycles a row in Metalium's routine}
    silu: {value: 1.41, basis: counted, source: 65 cycles a row in Metalium's routine}
    tanh: {value: 3.62, basis: counted, source: 58 cycles a row in Metalium's routine}

launch:
  command_cycles: {value: 2550, basis: measured, source: Metalium's dispatch benchmark}
  processor_cycles: {value: 110, basis: measured, source: Metalium's dispatch benchmark}
  core_cycles: {value: 0, basis: guessed, source: Metalium launches by multicast}
  warm_up_cycles: {value: 0, basis: guessed, source: Metalium loads the kernels at every launch}
  start_cycles: {value: 500, basis: fitted, source: the shortest operations in tt-perf-report's profiles}
