import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from simicl.commands.main import app
from simicl.core.errors import InputError
from simicl.core.workspace_paths import PREPARED, RETRIEVAL_MODEL, RETRIEVAL_VECTORS
from simicl.formats.flickr import Flickr8k
from simicl.pairs.source import prepare_pairs
from simicl.pairs.table import Place
from simicl.retrieval.collection import Collection, photo_vectors
from simicl.retrieval.confidence import (
    Assessment,
    Calibration,
    load_calibrations,
    save_calibrations,
)
from simicl.retrieval.hyperparameters import VseEvaluateSettings, VseSettings, VseTrainSettings
from simicl.retrieval.study import choose
from simicl.retrieval.training import fit, new_retriever

BLUE = {f"photo{number:02}.jpg" for number in range(2, 20, 4)}


@pytest.fixture(scope="module")
def study(tmp_path_factory, make_flickr, tiny_siglip):
    folder = tmp_path_factory.mktemp("search")
    layout = Flickr8k(layout="flickr8k", root=str(make_flickr(folder / "flickr")))
    table = prepare_pairs(layout.read("mine", folder))
    replace(table, place=Place(table.photo_folder)).save(folder / PREPARED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMICL_CACHE", str(folder / "store"))
        vectors = photo_vectors(table, tiny_siglip, folder)
    vectors.save(folder / RETRIEVAL_VECTORS)
    # One photo of each colour, so that a colour has one right answer.
    data = Collection.of(table.pairs[~table.pairs["caption"].str.startswith("Photo")], vectors)
    torch.manual_seed(0)
    sizes = VseSettings(joint_width=16, word_width=8, gru_width=16, max_words=8)
    retriever = new_retriever(data, sizes, vectors.recipe)
    fit(retriever, data.photos(0, 4), data.photos(4, 8), VseTrainSettings(learning_rate=0.02))
    retriever.save(folder / RETRIEVAL_MODEL)
    choices = choose(retriever, data.photos(8, 12), VseEvaluateSettings(samples=[8]))
    save_calibrations(folder / RETRIEVAL_MODEL, choices.calibrations)
    return folder


@pytest.fixture
def search(study, monkeypatch):
    monkeypatch.chdir(study)
    return lambda *arguments: CliRunner().invoke(
        app, ["search", *map(str, arguments)], catch_exceptions=False
    )


def test_text_finds_the_workspaces_photos_and_five_right_ones_are_no_reason_for_doubt(search):
    result = search("A BLUE square, zebra!", "--json")
    found = json.loads(result.stdout)
    assert {match["image"][-11:] for match in found["matches"]} == BLUE
    confidences = [match["confidence"] for match in found["matches"]]
    assert confidences == sorted(confidences, reverse=True)
    assert (found["gallery"], found["unsure"]) == (20, False)
    for note in ("Unknown to the model: zebra", "extrapolated"):
        assert note in result.stderr
    assert search("A BLUE square, zebra!", "--json").stdout == result.stdout


def test_a_folder_is_searched_outside_a_workspace_and_one_with_no_match_warns(
    search, study, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(study / RETRIEVAL_MODEL, "model")
    (tmp_path / "mine/deep").mkdir(parents=True)
    (tmp_path / "mine/._hidden.jpg").write_text("no photo")
    for number, name in enumerate(["red.JPG", "green.jpg", "deep/blue.jpg"]):
        shutil.copy(study / f"flickr/images/photo{number:02}.jpg", tmp_path / "mine" / name)
    options = ("--images", "mine", "--model", "model")
    result = search("a blue square", *options)
    assert result.stdout.splitlines()[0].endswith("mine/deep/blue.jpg")
    assert len(result.stdout.splitlines()) == 3 and "Unsure" not in result.stderr
    absent = json.loads(search("a yellow square", *options, "--json").stdout)
    assert absent["unsure"] and absent["warning"]

    found = json.loads(search("--photo", "mine/green.jpg", *options, "--json").stdout)
    assert (found["matches"][0]["image"], found["calibrated"]) == ("mine/green.jpg", False)
    assert not found["unsure"] and {match["confidence"] for match in found["matches"]} == {None}
    shown = search("--photo", tmp_path / "mine/green.jpg", *options, "--page", "found.html").stdout
    page = (tmp_path / "found.html").read_text().partition("</style>")[2]
    assert all("similarity 1.00" in own and "%" not in own for own in (shown, page))
    assert "<bdi>deep/blue.jpg" in page and "mine/green" not in page


@pytest.mark.parametrize(
    ("chance", "fit", "shown", "said"),
    [
        (0.5, 0.1, 50, None),
        (0.497, 0.5, 49, "Unsure: at 49%"),
        (0.25, 0.01, 25, "Unsure: at 25%"),
        (0.099, 0.01, 9, "Nothing here matches: even the nearest has only 9%"),
        (0.999, 0.9, 99, None),
    ],
)
def test_the_words_agree_with_the_number_everywhere(
    search, monkeypatch, tmp_path, chance, fit, shown, said
):
    monkeypatch.setattr(Calibration, "verdict", lambda *_: Assessment(np.full(5, chance), fit))
    printed = search("blue", "--page", tmp_path / "found.html")
    page = (tmp_path / "found.html").read_text()
    found = json.loads(search("blue", "--json").stdout)
    assert f" {shown}% " in printed.stdout and f">{shown}%<" in page
    assert found["matches"][0]["percent"] == shown
    assert (found["unsure"], found["no_match"]) == (shown < 50, shown < 10)
    assert (f"<b>{shown}%" in page) != found["no_match"]
    assert ("may not be here" in printed.stderr) == (shown == 25)
    if said:
        assert all(said in own for own in (printed.stderr, page, found["warning"]))
    else:
        assert found["warning"] is None and 'class="warning"' not in page


def test_a_photo_finds_captions(search, tmp_path):
    photo = ("--photo", "flickr/images/photo02.jpg", "--top", 1)
    assert "blue" in search(*photo).stdout
    lines = "\ufeffa red square\r\n\r\na \x1b[2J blue square\r\n"
    (tmp_path / "lines.txt").write_bytes(lines.encode())
    assert search(*photo, "--captions", tmp_path / "lines.txt").stdout.endswith(
        "a  [2J blue square\n"
    )


def test_a_kept_reranking_changes_the_result(search, study, tmp_path):
    model = shutil.copytree(study / RETRIEVAL_MODEL, tmp_path / "model")
    penalised = {key: replace(c, penalty=5.0) for key, c in load_calibrations(model).items()}
    save_calibrations(model, penalised)
    plain, reranked = (search("blue", "--json", *more).stdout for more in ([], ["--model", model]))
    assert json.loads(plain)["entropy"] != json.loads(reranked)["entropy"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "The query is empty"),
        ([" "], "The query is empty"),
        (["?!"], "The query is empty"),
        (["xylophone 犬"], r"knows no word of the query \(xylophone, 犬\)"),
        (["a giraffe"], r"knows no word of the query \(giraffe\) but for 'a'"),
        (["red", ""], "The query is empty"),
        (["red", "--page", "found.txt"], "must end in .html"),
        (["red", "--model", "data/absent"], "holds no calibrated retrieval model"),
        (["red", "--photo", "a.jpg"], "not both"),
        (["--photo", "absent.jpg"], "(?s)missing.*absent.jpg"),
        (["--photo", "flickr/Flickr8k.token.txt"], "not a picture"),
        (["red", "--images", "absent"], "no folder absent"),
        (["red", "--images", "data"], "data holds no photo"),
        (["red", "--workspace", "flickr"], "holds no calibrated retrieval model"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(search, arguments, message):
    with pytest.raises(InputError, match=message):
        search(*arguments)


@pytest.mark.parametrize("name", ["model.safetensors", "retriever.json", "calibration.json"])
def test_a_model_that_was_copied_in_part_is_named(search, study, tmp_path, name):
    model = shutil.copytree(study / RETRIEVAL_MODEL, tmp_path / "model")
    (model / name).write_bytes((model / name).read_bytes()[:99])
    with pytest.raises(InputError, match=name):
        search("red", "--model", model)
