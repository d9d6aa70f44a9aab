"""Curriculum learning for image captioning, from cross-modal similarity."""

__version__ = "0.4.0"
