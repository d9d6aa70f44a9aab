"""Measurements of speed and memory, which tests do not make."""
