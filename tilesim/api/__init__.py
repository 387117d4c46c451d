"""What a kernel calls: dataflow, compute, ports and collectives."""
