"""The captioners, their loss and their decoding."""
