"""A local Ray cluster, on the loopback address."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch

from benchmarks.shard_data import write_shards
from simicl.core.cluster import device_for
from simicl.core.errors import InputError
from simicl.curation.ray_engine import Workers, plan_workers
from simicl.curation.ray_workers import Job, ShardEmbedder, read_shard
from simicl.formats.records import Hints

MAC = [{"CPU": 8.0, "GPU": 1.0}]
CLUSTER = [{"CPU": 2.0}, {"CPU": 16.0, "GPU": 4.0}]


@pytest.mark.parametrize(
    ("machines", "shards", "device", "expected"),
    [
        (MAC, 9, "mps", Workers(1, 8, "mps", False)),
        (MAC, 4, "cpu", Workers(4, 2, "cpu", False)),
        (CLUSTER, 9, "", Workers(4, 4, "", True)),
        (CLUSTER, 9, "cpu", Workers(9, 2, "cpu", False)),
        (CLUSTER[1:], 9, "cuda:1", Workers(1, 16, "cuda:1", False)),
        (CLUSTER[:1], 9, "", Workers(2, 1, "cpu", False)),
    ],
)
def test_workers_follow_the_device_and_share_the_cores(machines, shards, device, expected):
    assert plan_workers(machines, shards, device) == expected


def test_a_cluster_without_the_named_device_is_refused(monkeypatch):
    monkeypatch.setenv("SIMICL_DEVICE", "cuda:1")
    with pytest.raises(InputError, match="cluster has no GPU"):
        plan_workers(CLUSTER[:1], 9, device_for("auto"))


def test_a_worker_says_what_it_lacks(table, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMICL_DEVICE", "")  # so that what the worker sets is undone
    write_shards(tmp_path / "in", [(table.photos()[0].path.read_bytes(), "A square.")], 1)
    (shard,) = (tmp_path / "in").glob("*.tar")
    row = {"shard": str(shard), "error": "", "note": ""}
    job = Job(Hints(), str(tmp_path / "in"), tmp_path / "mark")
    assert "does not share the store" in read_shard(row, job)["error"]
    job.mark.mkdir()
    assert read_shard(row, job) == row
    embed = ShardEmbedder(job, "cpu", torch.get_num_threads())
    assert "cannot open gone.tar" in embed(read_shard(row | {"shard": "gone.tar"}, job))["error"]
    assert job.encoder in embed(row)["error"]


def test_a_shard_that_kills_three_workers_is_named(tmp_path):
    (shard := tmp_path / "deadly.tar").touch()
    job = Job(Hints(), "", tmp_path / "mark")
    job.mark.mkdir()

    def after(deaths):
        row = {"shard": str(shard), "error": "", "note": ""}
        for _ in range(deaths):
            worker = get_context("fork").Process(
                target=job.on_shard, args=(lambda _: os._exit(1), row)
            )
            worker.start()
            worker.join()
        return job.on_shard(lambda _: "done", row)

    assert after(2)["note"] == after(2)["note"] == "done"
    assert f"3 workers died on {shard}" in after(3)["error"]


def descendants(process):
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            yield child, " ".join(child.cmdline())


@pytest.mark.slow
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
    assert said.count("a worker computes on the CPU") == 1
    assert any("--node-ip-address=127.0.0.1" in title for title in seen)
    assert not any("dashboard/dashboard.py" in title for title in seen)

    assert start("local").wait() == 0
    on_ray, local = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("ray", "local"))
    pd.testing.assert_frame_equal(on_ray, local, atol=1e-3)
