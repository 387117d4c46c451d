"""The SimPy model of a chip. docs/engine.md is a tour of it."""
