# Tenstorrent Blackhole, as on a p100 card: two columns of workers and one DRAM bank fewer.
version: 1
preset: blackhole
name: blackhole_p100
grid: [11, 10]
dram_banks: {value: 7, basis: documented, source: tt-isa-documentation}
die:
  fused_columns: [7, 10]  # as on the card of tt-low-level-documentation, going by its multicasts
