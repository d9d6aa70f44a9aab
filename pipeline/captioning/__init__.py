"""Vocabulary, models, decoding and training."""
