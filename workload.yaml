# A block-sparse matrix times a dense one, placed by the block-group method and summed by a tree reduce.
# Run it with `python -m tilesim run workload.yaml`; `tilesim list` shows every parameter.
version: 1
device: blackhole
workload: sparse_matmul
seed: 0
params:
  mode: sparse_x_dense
  sparse: {pattern: uniform, shape: [2048, 2048], density: 0.1}  # or a file, such as weights.mtx
  dense: 256
  placement: block_group
  reduce: tree
