workload: 21_sweep.py
device: {preset: blackhole, grid: [2, 1]}
sweep:
  params.batch: {from: 1, to: 64, times: 4}
  device.noc.hop_cycles: [9, 3]
