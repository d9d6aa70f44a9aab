"""Buckets, pacing and the sampler."""
