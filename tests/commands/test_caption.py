import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from simicl.commands.main import main
from simicl.core.errors import InputError
from simicl.formats.own_data import read_own_data
from simicl.formats.records import Hints

PHOTOS = ["images/photo00.jpg", "images/photo01.jpg"]


@pytest.mark.parametrize(
    ("name", "folder"),
    [("new.csv", "."), ("images/new.tsv", "images"), ("out/new.jsonl", "images")],
)
def test_the_written_file_reads_back_with_its_photos(simicl, tiny_vlm, name, folder):
    printed = simicl("caption", *PHOTOS, "--model", tiny_vlm, "--json", "-o", name).stdout
    pairs = read_own_data(Path(name), Path(folder), Hints(), 0).usable.pairs
    assert [pair.caption for pair in pairs] == [row["caption"] for row in json.loads(printed)]
    assert [Path(folder, pair.image) for pair in pairs] == list(map(Path, PHOTOS))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--model", "data/models/simi/seed9"], "holds no captioner"),
        (["--model", "images"], "holds no captioner"),
        (["-o", PHOTOS[0]], "must end in .csv"),
    ],
)
def test_mistakes_are_named_before_a_model_loads(simicl, words, message):
    with pytest.raises(InputError, match=message):
        simicl("caption", *PHOTOS, *words)


def test_captions_that_loop_are_warned_of(simicl, monkeypatch):
    stuck = SimpleNamespace(caption_photos=lambda table, beam: {PHOTOS[0]: "a dog dog dog"})
    monkeypatch.setattr("simicl.captioning.model_folder.named_captioner", lambda name: stuck)
    result = simicl("caption", PHOTOS[0], "--json")
    assert json.loads(result.stdout) and "1 of 1 captions repeat a word" in result.stderr


def test_a_full_memory_gives_no_traceback(simicl, monkeypatch, capsys):
    def load(name):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 5.56 GB)")

    monkeypatch.setattr("simicl.captioning.model_folder.named_captioner", load)
    monkeypatch.setattr("sys.argv", ["simicl", "caption", PHOTOS[0]])
    monkeypatch.setenv("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # so that `main` leaves nothing set
    with pytest.raises(SystemExit, match="1"):
        main()
    assert "Error: The memory ran out. MPS backend" in capsys.readouterr().err


def test_a_model_of_another_kind_is_refused(simicl, tiny_siglip):
    with pytest.raises(InputError, match="is a siglip model"):
        simicl("caption", *PHOTOS, "--model", tiny_siglip)


def test_suggestions_reach_the_page_and_not_the_cleaned_file(
    simicl, add_rows, tiny_siglip, tiny_vlm
):
    add_rows("photo00.jpg,IMG_2041.jpg", "absent.jpg,Gone")
    clean = ["clean", "captions.csv", "--images", "images", "--model", tiny_siglip]
    simicl(*clean, "-o", "plain.csv")
    simicl(*clean, "-o", "clean.csv", "--review", "r.html", "--suggest", "--captioner", tiny_vlm)
    assert Path("clean.csv").read_bytes() == Path("plain.csv").read_bytes()
    data = Path("r.html").read_text().partition('"application/json">')[2].partition("</script>")[0]
    suggested = {pair["row"]: pair["written"] for pair in json.loads(data)["pairs"]}
    (alone,) = json.loads(simicl("caption", PHOTOS[0], "--model", tiny_vlm, "--json").stdout)
    assert (suggested[60], suggested[61]) == (alone["caption"], None)
    with pytest.raises(InputError, match="needs --review"):
        simicl(*clean, "-o", "other.csv", "--suggest")


@pytest.mark.slow
def test_with_no_model_the_untuned_one_describes_a_real_photo(simicl, shared):
    photo = shared / "flickr8k/images/1000268201_693b08cb0e.jpg"
    (row,) = json.loads(simicl("caption", photo, "--json").stdout)
    assert {"girl", "child"} & set(row["caption"].lower().split())
