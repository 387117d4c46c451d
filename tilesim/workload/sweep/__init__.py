"""Many runs of one workload: which points there are, who runs them, and where their results are kept."""
