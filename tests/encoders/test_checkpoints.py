from pipeline.encoders import checkpoints


def test_the_download_is_of_the_commit_that_served_the_config(monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "hf_hub_download", lambda _, file: f"snapshots/abc/{file}")
    monkeypatch.setattr(
        checkpoints, "snapshot_download", lambda _, revision, **filters: tmp_path / revision
    )
    assert checkpoints.model_files("some/model", ["*.json"]) == tmp_path / "abc"
