"""Buckets, pacing and samplers."""
