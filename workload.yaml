# A block-sparse matrix times a dense one. tilesim chooses the plan, and reports it beside block-group's.
# Run it with `python -m tilesim run workload.yaml`; `tilesim list` shows every parameter.
version: 1
device: blackhole
workload: sparse_matmul
seed: 0
params:
  mode: sparse_x_dense
  sparse: {pattern: uniform, shape: [2048, 2048], density: 0.1}  # or a file, such as weights.mtx
  dense: 256
  # placement: block_group          # or a function of your own, as mine.py
  # compare: [block_group, direct]  # simulates these too
