"""Pretrained models, and the store of what they computed."""
