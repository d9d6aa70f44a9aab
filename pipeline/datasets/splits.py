"""Splits for photos that come without one."""

import hashlib

HELD_OUT_SHARE = 0.1  # for validation, and again for test


def draw_split(photo: str, seed: int, held_out_share: float = HELD_OUT_SHARE) -> str:
    """From the name and the seed alone, so that no photo moves when others are added."""
    draw = int.from_bytes(hashlib.sha256(f"{seed}:{photo}".encode()).digest()[:6]) / 2**48
    if draw < held_out_share:
        return "test"
    return "val" if draw < 2 * held_out_share else "train"
