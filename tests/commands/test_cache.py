import os
import subprocess
import sys

import numpy as np
import pytest

from simicl.core.errors import InputError
from simicl.core.files import text_digest
from simicl.core.store_folder import LEASES, entries, evict, store_root
from simicl.encoders.store import Batching, Stored

WORDS = [f"word {number}" for number in range(4)]


def stored(name, computed):
    def compute(words):
        computed.extend(words)
        return {"pooled": np.float32([[int(word[-1]) + 1] * 25_000 for word in words])}

    folder = store_root() / f"hash-of-{name}/captions"
    return Stored(name, folder, Batching("word", 1, 1, 1), text_digest, lambda: compute)


def age_the_store():
    for entry in entries(store_root()):
        os.utime(entry.file, ns=(0, entry.used - 10**12))


def test_it_lists_models_and_evicts_the_least_recently_used(simicl):
    stored("old", []).fill(WORDS)
    stored("new", []).fill(WORDS[:2])
    age_the_store()
    stored("old", []).get(WORDS[:1], "pooled")
    age_the_store()
    listed = [line.split() for line in simicl("cache").stdout.splitlines()[3:]]
    assert [(name, size[:3], unit) for name, size, unit, _ in listed] == [
        ("old", "401", "KB"),
        ("new", "200", "KB"),
    ]

    assert "running job" not in simicl("cache", "--limit", "0.35M").stdout
    assert stored("old", []).missing(WORDS) == WORDS[1:] and not stored("new", []).missing(
        WORDS[:2]
    )
    with pytest.raises(InputError, match="not 'lots'"):
        simicl("cache", "--limit", "lots")


def test_a_running_job_keeps_what_it_has_used_and_computes_the_rest_again(simicl):
    stored("model", []).fill(WORDS)
    age_the_store()
    job = stored("model", computed := [])
    job.fill(WORDS)
    job.get(WORDS[:2], "pooled")
    assert "running job" in simicl("cache", "--limit", "0").stdout
    assert job.get(WORDS, "pooled")[:, 0].tolist() == [1, 2, 3, 4] and computed == WORDS[2:]


def test_the_lease_of_a_killed_job_protects_nothing():
    job = "from simicl.core.store_folder import *; take_lease(store_root()); os._exit(9)"
    subprocess.run([sys.executable, "-c", job], check=False)
    assert list((store_root() / LEASES).iterdir())
    (file := store_root() / "model/captions/a.safetensors").parent.mkdir(parents=True)
    file.write_bytes(b"123")
    assert evict(store_root(), 0) == 3 and not list((store_root() / LEASES).iterdir())
