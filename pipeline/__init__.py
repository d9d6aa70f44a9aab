"""Curriculum learning for image captioning, from cross-modal similarity."""
