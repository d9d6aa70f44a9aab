"""Pretrained models behind one small interface, and the store of their embeddings."""
