"""Which pairs are wrong, and faults that are made on purpose."""
