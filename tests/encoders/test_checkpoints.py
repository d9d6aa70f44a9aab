"""Against a stand-in for the hub's client, with the layout of its cache."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx2
import huggingface_hub
import pytest
from huggingface_hub import errors

from simicl.core.errors import InputError
from simicl.core.files import DigestCache
from simicl.encoders import checkpoints
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.checkpoints import (
    checkpoint_folder,
    current_commit,
    hub_name,
    open_clip_parts,
    pinned,
)
from simicl.workspace.pins import Pins

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def hub(monkeypatch, tmp_path, tiny_siglip):
    """some/model has two commits, which differ in one space."""
    snapshots, state = tmp_path / "hub/models--some--model/snapshots", SimpleNamespace(main=OLD)

    def download(repository, revision=None, **filters):
        commit = revision or state.main
        if not (snapshots / commit).exists():
            with (shutil.copytree(tiny_siglip, snapshots / commit) / "config.json").open(
                "a"
            ) as file:
                file.write(" " * (commit == NEW))
        return snapshots / commit

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(
        huggingface_hub,
        "hf_hub_download",
        lambda name, file, revision: download(name, revision) / file,
    )
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return state


def test_a_trained_model_keeps_its_encoder_when_the_hub_moves_on(hub, tmp_path):
    recipe = CachedEncoder("some/model").recipe
    assert recipe["encoder_commit"] == OLD
    hub.main = NEW
    assert CachedEncoder("some/model").recipe["encoder_sha256"] != recipe["encoder_sha256"]
    assert CachedEncoder(f"some/model@{OLD}").recipe["encoder_sha256"] == recipe["encoder_sha256"]

    of_the_first_release = {key: recipe[key] for key in recipe if key != "encoder_commit"}
    assert CachedEncoder.as_recorded(of_the_first_release).recipe["encoder_commit"] == OLD
    shutil.rmtree(tmp_path / "hub")
    with pytest.raises(InputError, match="has changed since"):
        CachedEncoder.as_recorded(of_the_first_release)
    assert CachedEncoder.as_recorded(recipe).recipe["encoder_commit"] == OLD


def test_a_workspace_keeps_the_commit_that_it_first_got(hub, tmp_path, monkeypatch):
    def answer(url, timeout):
        return SimpleNamespace(commit_hash=hub.main)

    def commits():
        pins = Pins(DigestCache(tmp_path / "digests.json"))
        found = pins.of(["some/model"])["commits"]
        pins.save()
        return found

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", answer)
    monkeypatch.chdir(tmp_path)
    assert commits() == {"some/model": OLD}
    hub.main = NEW
    with pinned(commits()):
        recipe = CachedEncoder("some/model").recipe
    assert (recipe["encoder"], recipe["encoder_commit"]) == ("some/model", OLD)
    assert CachedEncoder("some/model").recipe["encoder_commit"] == NEW
    Path("models.json").unlink()
    assert commits() == {"some/model": NEW}


def test_a_cut_download_is_an_error_that_names_the_model(hub, monkeypatch):
    def cut(*arguments, **options):
        next(Path(huggingface_hub.constants.HF_HUB_CACHE).rglob("*.safetensors")).unlink()
        raise httpx2.RemoteProtocolError("peer closed connection")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", cut)
    with pytest.raises(InputError, match=r"some/model.* could not be downloaded: peer closed"):
        CachedEncoder("some/model")


def refuse(monkeypatch, error):
    def answer(*arguments, **options):
        raise error

    for call in ("hf_hub_download", "snapshot_download", "get_hf_file_metadata"):
        monkeypatch.setattr(huggingface_hub, call, answer)


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        (errors.GatedRepoError, "gated. Accept its terms"),
        (errors.RepositoryNotFoundError, "Check its spelling"),
        (errors.RevisionNotFoundError, "no such revision"),
    ],
)
@pytest.mark.parametrize("ask", [CachedEncoder, current_commit])
def test_a_gate_and_a_typo_are_told_apart(hub, monkeypatch, kind, advice, ask):
    response = httpx2.Response(401, request=httpx2.Request("HEAD", "http://hub.invalid"))
    refuse(monkeypatch, kind("401 Client Error.", response=response))
    with pytest.raises(InputError, match=f"some/model.*{advice}"):
        ask("some/model")


def test_a_refusing_proxy_does_not_stop_a_model_that_is_here_whole(hub, monkeypatch):
    recipe, folder = CachedEncoder("some/model").recipe, checkpoint_folder("some/model")
    (refs := folder.parents[1] / "refs").mkdir()
    (refs / "main").write_text(OLD)
    refuse(monkeypatch, httpx2.ProxyError("403 Forbidden"))
    assert CachedEncoder("some/model").recipe == recipe
    with pytest.raises(InputError, match="403 Forbidden"):
        CachedEncoder(f"some/model@{NEW}")
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"w": "absent"}}')
    with pytest.raises(InputError, match="403 Forbidden"):
        CachedEncoder("some/model")


def test_offline_a_name_finds_what_a_study_downloaded_by_commit(monkeypatch, tmp_path, tiny_siglip):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    snapshots = tmp_path / "models--some--model/snapshots"
    shutil.copytree(tiny_siglip, snapshots / OLD)
    shutil.copytree(tiny_siglip, snapshots / NEW, ignore=shutil.ignore_patterns("*.safetensors"))
    os.utime(snapshots / OLD, (0, 0))
    assert checkpoint_folder("some/model").name == current_commit("some/model") == OLD
    assert checkpoints.model_files("some/model", checkpoints.SETTING_FILES).name == NEW
    with pytest.raises(InputError, match="could not be downloaded"):
        checkpoint_folder("some/model@another")


def test_no_model_runs_code_from_the_hub(tiny_siglip):
    from transformers import SiglipModel

    from simicl.encoders.loading import load_model

    assert not load_model(SiglipModel, Path(tiny_siglip), "the model")[0].use_kernels


@pytest.mark.parametrize(
    ("status", "refused"), [(404, True), (401, True), (503, False), (None, False)]
)
def test_a_name_is_refused_only_where_the_hub_says_no(hub, monkeypatch, status, refused):
    asked = []

    def answer(url, timeout):
        asked.append(url)
        if status is None:
            raise httpx2.ConnectError("no network")
        response = httpx2.Response(status, request=httpx2.Request("HEAD", url))
        raise errors.HfHubHTTPError("no", response=response)

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", answer)
    CachedEncoder("some/model")
    (refs := Path(huggingface_hub.constants.HF_HUB_CACHE, "models--some--model/refs")).mkdir()
    (refs / "main").write_text(OLD)
    assert current_commit("some/model") == OLD  # which is here already
    if refused:
        with pytest.raises(InputError, match=r"'some/modle' is not a folder"):
            current_commit("some/modle")
    else:
        assert current_commit("some/modle") is None
    assert len(asked) == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("open_clip:ViT-B32:openai", "The nearest: ViT-B-32"),
        ("vgg19:absent.pth", "no file absent.pth"),
        (str(Path("/no/such/folder")), "is not a folder"),
    ],
)
def test_other_names_are_checked_without_the_hub(name, message):
    with pytest.raises(InputError, match=message):
        current_commit(hub_name(name))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        (r"open_clip:C:\models\clip", (r"C:\models\clip", "")),
        (r"open_clip:local-dir:d:/clip:openai", ("d:/clip", "openai")),
        (r"open_clip:ViT-B-32:C:\epoch.pt", ("ViT-B-32", r"C:\epoch.pt")),
    ],
)
def test_a_drives_colon_does_not_part_a_name(name, parts):
    assert open_clip_parts(name) == parts


def test_large_weights_are_hashed_again_only_when_they_have_changed(monkeypatch, tmp_path):
    hashed, digest = [], checkpoints.files_digest
    monkeypatch.setattr(checkpoints, "files_digest", lambda own: hashed.append(own) or digest(own))
    monkeypatch.setattr(checkpoints, "QUICKLY_HASHED", 0)
    weights = tmp_path / "model.safetensors"
    for changes, content in enumerate(["a", "ab"], start=1):
        weights.write_text(content)
        assert {checkpoints.checkpoint_digest(tmp_path) for _ in range(2)} == {digest([weights])}
        assert len(hashed) == changes
