"""The host's side: sessions, tensors, runs and their results."""
