"""The messages of the resmon.v1 protocol. Generated."""
