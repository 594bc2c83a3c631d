"""poolhouse beside its peers and the memory floor. docs/performance.md gives the method."""
