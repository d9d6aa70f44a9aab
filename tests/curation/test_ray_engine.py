"""A local Ray cluster, on the loopback address."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from benchmarks.shard_data import write_shards

pytestmark = pytest.mark.slow


def descendants(process):
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            yield child, " ".join(child.cmdline())


def test_ray_fills_the_store_though_a_worker_is_killed(table, tiny_siglip, tmp_path):
    pairs = [
        (photo.path.read_bytes(), text)
        for photo, text in zip(table.photos(), table.captions(), strict=True)
    ]
    write_shards(tmp_path / "in", pairs, 9)

    def start(engine):
        command = [Path(sys.executable).with_name("simicl"), "clean", "in", "-o", engine]
        command += ["--model", tiny_siglip, "--engine", engine, "--findings", f"{engine}.parquet"]
        own = {"SIMICL_CACHE": f"store-{engine}", "RAY_ADDRESS": "local", "SIMICL_DEVICE": "cpu"}
        own["RAY_worker_niceness"] = "0"  # or the workers starve beside other tests
        with (tmp_path / f"{engine}.log").open("w") as log:
            return subprocess.Popen(command, cwd=tmp_path, env=os.environ | own, stderr=log)

    job, killed, seen = start("ray"), False, set()
    while job.poll() is None:
        for child, title in descendants(job):
            seen.add(title)
            if not killed and "ShardEmbedder" in title and "submit" in title:
                child.kill()
                killed = True
        time.sleep(0.1)
    said = (tmp_path / "ray.log").read_text()
    assert job.returncode == 0 and killed, said
    assert "0 photos to embed, 20 in the store" in said and " 0 captions to embed" in said
    assert any("--node-ip-address=127.0.0.1" in title for title in seen)
    assert not any("dashboard/dashboard.py" in title for title in seen)

    assert start("local").wait() == 0
    on_ray, local = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("ray", "local"))
    pd.testing.assert_frame_equal(on_ray, local, atol=1e-3)
