import hashlib
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.encoders.store import EmbeddingStore


def keys(numbers):
    return [hashlib.sha256(bytes([number])).hexdigest() for number in numbers]


def add(store, numbers):
    store.add(keys(numbers), {"pooled": np.array(numbers, np.float32)[:, None]})


@given(
    st.lists(st.lists(st.integers(0, 30), min_size=1, unique=True), min_size=1, max_size=4),
    st.data(),
)
def test_rows_come_back_in_the_order_asked_for(shards, data):
    stored = sorted({number for shard in shards for number in shard})
    wanted = data.draw(st.lists(st.sampled_from(stored), min_size=1))
    with tempfile.TemporaryDirectory() as folder:
        for shard in shards:
            add(EmbeddingStore(Path(folder)), shard)
        assert EmbeddingStore(Path(folder)).rows(keys(wanted), "pooled")[:, 0].tolist() == wanted


def test_a_store_sees_what_another_adds(tmp_path):
    mine, theirs = EmbeddingStore(tmp_path), EmbeddingStore(tmp_path)
    assert mine.missing(keys([1, 2, 1])) == keys([1, 2])
    add(theirs, [1])
    assert mine.missing(keys([1, 2, 1])) == keys([2])


def test_a_damaged_shard_counts_as_missing_and_is_replaced(tmp_path):
    add(EmbeddingStore(tmp_path), [1, 2])
    (shard,) = tmp_path.iterdir()
    shard.write_bytes(shard.read_bytes()[:-3])
    store = EmbeddingStore(tmp_path)
    assert store.missing(keys([1, 2])) == keys([1, 2])
    add(store, [1, 2])
    assert store.rows(keys([2]), "pooled").tolist() == [[2]]
