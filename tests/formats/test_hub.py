import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import huggingface_hub
import pytest
from typer.testing import CliRunner

from simicl.commands.main import app
from simicl.core.errors import InputError
from simicl.formats import hub

COMMIT = "c" * 40


@pytest.fixture
def served(flickr, tmp_path, monkeypatch):
    """A hub on this machine, with the data set me/squares."""
    files = {f"train/{p.name}": p.read_bytes() for p in sorted((flickr / "images").iterdir())[:6]}
    rows = "".join(f"{name[6:]},A square {name[-6:-4]}\n" for name in files)
    files["train/metadata.csv"] = f"file_name,text\n{rows}".encode()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path, body = self.path.partition("?")[0], b"{}"
            if "/resolve/" in path:
                body = files[path.partition(f"/{COMMIT}/")[2]]
            elif "/tree/" in path:
                about = ({"path": n, "size": len(c), "oid": "0" * 40} for n, c in files.items())
                body = json.dumps([own | {"type": "file"} for own in about]).encode()
            elif "me/squares" in path:
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps(
                    {"id": "me/squares", "sha": COMMIT, "siblings": siblings}
                ).encode()
            revision = unquote(path.partition("/revision/")[2])
            is_known = revision in ("", "main", "refs/convert/parquet", "refs/pr/3", "my/branch")
            self.send_response(200 if "me/squares" in path and is_known else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    own = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path / "hub"}
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(
        hub,
        "snapshot_download",
        lambda *words, **named: huggingface_hub.snapshot_download(
            *words, token=False, **own | named
        ),
    )
    monkeypatch.chdir(tmp_path)
    yield files
    server.shutdown()
    server.server_close()


def simicl(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.parametrize("ending", ["", "@main/train", "/train/metadata.csv"])
def test_a_data_set_on_the_hub_is_read_as_its_folder(served, ending):
    words = ["-o", "out.jsonl", "--method", "random", "--as", "messages"]
    simicl("order", f"hf://datasets/me/squares{ending}", *words)
    chats = map(json.loads, Path("out.jsonl").read_text().splitlines())
    photos = {chat["messages"][1]["content"][-2:]: Path(chat["images"][0]) for chat in chats}
    assert len(photos) == 6
    for number, photo in photos.items():
        assert not photo.is_symlink() and photo.read_bytes() == served[f"train/photo{number}.jpg"]


@pytest.mark.parametrize(
    "revision", ["refs/convert/parquet", "~parquet", "refs/pr/3", "my%2Fbranch"]
)
@pytest.mark.parametrize("part", ["", "/train"])
def test_a_revision_may_hold_slashes(served, revision, part):
    folder = hub.downloaded(Path(f"hf://datasets/me/squares@{revision}{part}"))
    assert (folder / ("metadata.csv" if part else "train/metadata.csv")).is_file()


def test_a_wrong_address_is_named(served):
    with pytest.raises(InputError, match="hf://datasets/me/absent cannot be downloaded"):
        simicl("check", "hf://datasets/me/absent")
    with pytest.raises(InputError, match="not of the form"):
        simicl("check", "hf://me/squares")
