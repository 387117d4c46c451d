"""Recording a run, the trace file, and what can be learned from one."""
