"""What scripts/package runs."""
