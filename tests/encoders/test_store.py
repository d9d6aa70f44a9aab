import hashlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from simicl.encoders.store import Batching, Stored
from simicl.encoders.store_shards import Shards


def keys(numbers):
    return [hashlib.sha256(bytes([number])).hexdigest() for number in numbers]


def stored(folder, computed):
    """Of a function that gives each number twice."""

    def compute(numbers):
        computed.extend(numbers)
        return {"pooled": np.array(numbers, np.float32)[:, None].repeat(2, 1)}

    return Stored(
        "model", folder, Batching("number", 4, 2, 2), lambda n: keys([n])[0], lambda: compute
    )


def add(store, numbers):
    store.add(keys(numbers), {"pooled": np.array(numbers, np.float32)[:, None].repeat(2, 1)})


@given(
    st.lists(st.lists(st.integers(0, 30), min_size=1, unique=True), min_size=1, max_size=4),
    st.data(),
)
def test_rows_come_back_in_the_order_asked_for(shards, data):
    wanted, computed = data.draw(st.lists(st.integers(0, 30), min_size=1)), []
    with tempfile.TemporaryDirectory() as folder:
        for shard in shards:
            add(Shards(Path(folder)), shard)
        assert stored(Path(folder), computed).get(wanted, "pooled")[:, 0].tolist() == wanted
    assert sorted(computed) == sorted(set(wanted).difference(*shards))


def test_a_store_sees_what_another_adds(tmp_path):
    mine, theirs = Shards(tmp_path), Shards(tmp_path)
    assert mine.missing(keys([1, 2, 1])) == keys([1, 2])
    add(theirs, [1])
    assert mine.missing(keys([1, 2, 1])) == keys([2])


def test_a_key_that_was_found_once_is_found_without_listing_the_store(tmp_path, monkeypatch):
    add(Shards(tmp_path), [1, 2])
    (numbers := stored(tmp_path, [])).fill([1])
    monkeypatch.setattr(Path, "glob", pytest.fail)
    assert numbers.get([2], "pooled").tolist() == [[2, 2]]


@given(st.integers(0, 999), st.integers(0, 7), st.booleans())
def test_no_flipped_bit_or_cut_changes_a_result(place, bit, cut):
    with tempfile.TemporaryDirectory() as folder:
        add(Shards(Path(folder)), [1, 2, 3])
        (shard,) = Path(folder).iterdir()
        content = bytearray(shard.read_bytes())
        content[place % len(content)] ^= 1 << bit
        shard.write_bytes(content[: place % len(content)] if cut else content)
        assert stored(Path(folder), []).get([3, 1], "pooled").tolist() == [[3, 3], [1, 1]]


@pytest.mark.parametrize(("value", "again"), [(2, []), (np.nan, [1, 2]), (0, [1, 2])])
def test_a_shard_without_checksums_counts_if_it_looks_whole(tmp_path, value, again):
    add(Shards(tmp_path), [1, 2])
    (shard,) = tmp_path.iterdir()
    arrays = {name: array.copy() for name, array in load_file(shard).items()}
    arrays["pooled"][1] = value
    save_file(arrays, shard, {"simicl_format": "1"})
    computed = []
    assert stored(tmp_path, computed).get([1, 2], "pooled")[:, 0].tolist() == [1, 2]
    assert computed == again


def test_a_store_that_is_deleted_during_a_run_is_filled_again(tmp_path):
    numbers = stored(tmp_path, [])
    numbers.fill([1, 2])
    for shard in tmp_path.glob("*.safetensors"):
        shard.unlink()
    assert numbers.get([2], "pooled").tolist() == [[2, 2]]
