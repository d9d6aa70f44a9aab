import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from simicl.core.errors import InputError
from simicl.encoders import siglip
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.source import prepare_photos
from simicl.scoring.similarity import pair_cosines


@pytest.fixture
def search(simicl, tiny_siglip):
    def run(*words):
        result = simicl("search", *words, "--images", "images", "--model", tiny_siglip, "--json")
        return json.loads(result.stdout), result.stderr

    return run


def test_the_matches_are_the_highest_cosines_and_each_query_answers_as_alone(
    search, tiny_siglip, in_fp32
):
    (red, blue), _ = search("red", "a blue square", "--top", 20)
    assert blue == search("a blue square", "--top", 20)[0]
    table = prepare_photos(Path(), [match["image"] for match in red["matches"]])
    cosines = pair_cosines(CachedEncoder(tiny_siglip), table.photos(), ["red"] * 20)
    np.testing.assert_allclose([match["cosine"] for match in red["matches"]], cosines, atol=1e-5)
    assert (np.diff(cosines) < 1e-6).all()
    assert (red["calibrated"], red["no_match"], red["calibrated_on"]) == (False, False, None)
    assert {match["confidence"] for match in red["matches"]} == {None}


def test_only_new_and_changed_photos_are_embedded_and_else_transformers_loads_nothing(
    search, monkeypatch
):
    assert "20 photos to embed" in search("red")[1]
    loaded, load = [], siglip.Siglip._load
    monkeypatch.setattr(
        siglip.Siglip, "_load", lambda s, name: loaded.append(name) or load(s, name)
    )
    search("green")
    assert loaded == []

    photos = Path("images")
    (photos / "new.jpg").write_bytes((photos / "photo00.jpg").read_bytes() + b"new")
    (photos / "photo01.jpg").write_bytes((photos / "photo02.jpg").read_bytes() + b"changed")
    (photos / "photo02.jpg").unlink()
    (photos / "broken.jpg").write_text("no photo")
    found, said = search("--photo", "images/photo06.jpg", "--top", 30)
    assert "2 photos to embed" in said and "broken.jpg: not a picture" in said
    names = [Path(match["image"]).name for match in found["matches"]]
    assert len(names) == 20 and {"new.jpg", "photo01.jpg"} <= set(names)
    assert found["matches"][0]["cosine"] == pytest.approx(1, abs=1e-3)


def test_the_page_has_the_pictures_and_a_query_stays_text(search):
    shutil.copy("images/photo00.jpg", "images/<b>.jpg")
    search("<script>alert(1)</script>", "red", "--page", "out/found.html", "--top", 21)
    page = Path("out/found.html").read_text()
    assert page.count("<img") == 42
    assert "&lt;script&gt;alert" in page and "&lt;b&gt;.jpg" in page and "<script" not in page


def test_outside_a_workspace_a_gallery_must_be_named(simicl):
    with pytest.raises(InputError, match="Name the photos with --images"):
        simicl("search", "red")


@pytest.mark.slow
def test_siglip_finds_real_things_and_says_when_there_is_none(simicl, shared):
    coco = json.loads((shared / "coco/captions.json").read_bytes())
    texts = {image["id"]: "" for image in coco["images"]}
    for annotation in coco["annotations"]:
        texts[annotation["image_id"]] += annotation["caption"].lower()
    for thing in ("giraffe", "pizza", "train"):
        Path("mine", thing).mkdir(parents=True)
        for image in [i for i in coco["images"] if texts[i["id"]].count(thing) > 3][:4]:
            shutil.copy(shared / "coco/images" / image["file_name"], Path("mine", thing))

    queries = ["a giraffe", "Pizza", "a panda", "a woman plays the violin on a stage"]
    answers = json.loads(simicl("search", *queries, "--images", "mine", "--json").stdout)
    for thing, answer in zip(("giraffe", "pizza"), answers, strict=False):
        assert all(thing in match["image"] for match in answer["matches"][:4])
        assert not answer["unsure"] and "Flickr8k" in answer["calibrated_on"]
    for answer in answers[2:]:
        assert answer["unsure"] and answer["no_match"] == (answer["matches"][0]["percent"] < 10)
        assert answer["no_match"] or "may not be here" in answer["notes"][0]
