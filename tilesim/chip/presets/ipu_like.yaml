# A chip shaped like Graphcore's GC200, for which the block-group method was made: many small cores, no DRAM.
# Its cycles are not calibrated against any hardware. Only the number of cores and their memory are the IPU's.
# It runs Tensix kernels on a torus, and every constant that is not given here is Wormhole's, as a guess.
preset: wormhole
version: 1
name: ipu_like
grid: [46, 32]  # documented: Graphcore gives 1,472 tiles for the GC200. Their arrangement is guessed.
clock_ghz: {value: 1.33, basis: guessed, source: 250 TFLOP/s from 64 multiply-adds a cycle on each tile}
l1_bytes: {value: 638976, basis: documented, source: Graphcore's figure of 624 KiB a tile}
l1_reserved_bytes: {value: 16384, basis: guessed, source: room for code and stacks}
link_bytes: {value: 128, basis: guessed, source: all-to-all traffic then gets about 4 bytes a cycle a tile}
dram_banks: {value: 0, basis: documented, source: Graphcore keeps a program's data in the tiles}

die:  # guessed: the real exchange is all-to-all, so every router of this torus is a worker
  torus: [1, 1]
  worker_columns: [0]
  worker_rows: [0]
  bank_positions: [[], []]

noc:
  hop_cycles: {value: 1, basis: guessed, source: distance matters little on the real exchange}
  multicast_hop_cycles: {value: 1, basis: guessed, source: as a hop}

compute:
  matmul_phase_cycles: {value: 128, basis: guessed, source: 64 multiply-adds a cycle at HiFi4}
  matmul_issue_cycles: {value: 0, basis: guessed, source: counted in the phases}
