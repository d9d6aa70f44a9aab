import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from simicl.api import clean_pairs
from simicl.core.errors import InputError
from simicl.curation import findings, opinion, reasons
from simicl.curation.findings import COLUMNS, Models, find, is_wrong
from simicl.curation.repair import moves
from simicl.encoders import cached
from simicl.encoders.cached import CachedEncoder
from simicl.formats.own_data import read_own_data
from simicl.formats.records import Hints
from simicl.scoring import fitted
from simicl.scoring.similarity import DEFAULT_ENCODER

from .commands import simicl

GERMAN = "Auf diesem schönen Bild sieht man das Ding {} und noch mehr"
EXPECTED = {
    2: reasons.MISMATCH,
    4: reasons.FILE_NAME,
    **dict.fromkeys([6, 9, 12], reasons.BOILERPLATE),
    15: reasons.VAGUE,
    **dict.fromkeys(range(20, 25), reasons.SHIFTED),
    25: reasons.EMPTY,
    30: reasons.SENTENCE,
    40: reasons.MISSING,
    41: reasons.BROKEN,
    60: reasons.SIMILAR,
    61: reasons.COPY,
}


def paragraph(*numbers):
    return " ".join(
        f"Here we can clearly see the thing {n}, {'very ' * k}near." for k, n in enumerate(numbers)
    )


@pytest.fixture
def messy(numbered):
    images, captions = numbered
    captions[20:26] = [*captions[21:26], None]
    changes = {
        2: "Such a thing 50",
        4: "IMG_2041.jpg",
        15: "Nice picture",
        30: paragraph(30, 30, 3),
    }
    changes |= {6: "Click here", 9: "click here!", 12: "Click here", 31: paragraph(31, 31, 31)}
    captions = [changes.get(row, caption) for row, caption in enumerate(captions)]
    Path(images[40]).unlink()
    Path(images[41]).write_text("<html>")
    for name, original in (("copy.jpg", 50), ("small.webp", 51)):
        Image.open(images[original]).resize((120, 120), 0).save(
            f"photos/{name}", quality=98, subsampling=0, lossless=True
        )
    return [*images, "photos/copy.jpg", "photos/small.webp"], [
        *captions,
        captions[50],
        "A thing 51",
    ]


def doubted(found):
    rows = found[found["action"] != "keep"]
    return {row.row: (row.action, row.code, row.reason) for row in rows.itertuples()}


def sure_of(found):
    """Without what is merely weak, of which a few true pairs are."""
    own = {row: why for row, why in doubted(found).items() if why != reasons.WEAK}
    assert len(doubted(found)) - len(own) <= len(found) // 10
    return own


def test_each_fault_gets_its_reason(messy):
    found = clean_pairs(*messy)
    assert list(found) == COLUMNS and found["row"].tolist() == list(range(62))
    assert sure_of(found) == EXPECTED
    assert found["moved_to"].dropna().tolist() == messy[0][21:26]
    assert found["duplicate_of"].dropna().tolist() == messy[0][50:52]
    assert "3" in found["words"][30] and found["words"][31] == []
    assert found["doubt"].between(0, 1).all() and found["doubt"][2] > 0.9 > found["doubt"][31]


@pytest.mark.parametrize("offset", [-1, 2])
def test_a_whole_file_that_has_slipped_is_moved_back(numbered, offset):
    images, captions = numbered
    found = clean_pairs(images, np.roll(captions, -offset).tolist())
    moved = found[found["action"] == "move"]
    assert len(moved) >= 56 and (found["action"] == "keep").sum() == 0
    assert moved["moved_to"].tolist() == [images[row + offset] for row in moved["row"]]


def test_the_findings_do_not_depend_on_the_store_or_the_order(messy, monkeypatch):
    monkeypatch.setattr(fitted, "MOST_PHOTOS", 25)
    first = clean_pairs(*(own[:60] for own in messy))
    monkeypatch.setenv("SIMICL_CACHE", "another")
    backwards = clean_pairs(*(own[59::-1] for own in messy))[::-1].reset_index(drop=True)
    assert backwards["reason"].equals(first["reason"])
    np.testing.assert_allclose(backwards["doubt"], first["doubt"], atol=1e-4)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("foreign", [range(3, 60, 12), range(60)])
def test_a_true_caption_in_another_language_is_kept_and_a_wrong_one_is_not(numbered, foreign, fast):
    images, captions = numbered
    for row in foreign:
        captions[row] = GERMAN.format(44 if row == 15 else row)
    assert sure_of(clean_pairs(images, captions, fast=fast)) == {15: reasons.MISMATCH}


def test_without_the_multilingual_model_no_foreign_caption_is_dropped(
    numbered, monkeypatch, capsys
):
    def offline(name, find=cached.find_checkpoint):
        if "siglip2" in name:
            raise InputError("It could not be downloaded.")
        return find(name)

    monkeypatch.setattr(cached, "find_checkpoint", offline)
    images, captions = numbered
    captions[7] = GERMAN.format(7)
    assert sure_of(clean_pairs(images, captions)) == {7: reasons.FOREIGN}
    assert "could not be downloaded" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("pairs", "said"), [(1, "under 5 photos"), (3, "under 5 photos"), (60, "cannot tell")]
)
def test_with_nothing_to_go_by_no_pair_is_dropped(numbered, capsys, pairs, said):
    found = clean_pairs(numbered[0][:pairs], ["A photo of my dog"] * pairs)
    assert not doubted(found) and found["doubt"].notna().all()
    assert said in capsys.readouterr().err


def test_a_file_with_no_usable_pair_still_gets_findings(numbered):
    found = clean_pairs(["absent.jpg", numbered[0][0], None], ["A dog", float("nan"), "A cat"])
    assert doubted(found) == {0: reasons.MISSING, 1: reasons.EMPTY, 2: reasons.NO_PHOTO}


def test_the_second_opinion_fills_the_words_of_all_that_it_reads(messy, tiny_vlm, monkeypatch):
    monkeypatch.setattr(opinion, "DEFAULT_VLM", tiny_vlm)
    found = clean_pairs(*messy, thorough=True, vlm=tiny_vlm)
    assert found["row"][found["words"].str.len() == 0].tolist() == [4, 25, 40, 41]
    assert sorted(found["words"][7]) == ["7", "thing"]
    assert not found["doubt"].equals(clean_pairs(*messy)["doubt"])


@pytest.mark.parametrize("knows", [True, False])
def test_another_judge_is_calibrated_on_the_file(numbered, monkeypatch, capsys, knows):
    class YesOrNo:
        judges_words = False

        def __init__(self, name):
            pass

        def about(self, claims, name):
            is_true = [text.endswith(f" {Path(photo.name).stem}") for photo, text in claims]
            return [np.where(np.array(is_true) & knows, 4.0, -4.0)]

    for module in (opinion, findings):
        monkeypatch.setattr(module, "SecondOpinion", YesOrNo)
    images, captions = numbered
    for row in range(0, 60, 2):  # a detail that the encoder does not see
        captions[row] += " in red"
    found = clean_pairs(images, captions, thorough=True, vlm="mine")
    if knows:
        assert list(doubted(found)) == list(range(0, 60, 2))
    else:
        assert found.equals(clean_pairs(images, captions))
        assert "its opinion is not used" in capsys.readouterr().err


@pytest.fixture
def sheet(messy):
    """sheet.csv has the messy pairs, with columns of the user's own."""
    names = [Path(image).name for image in messy[0]]
    table = pd.DataFrame(
        {"id": [f"{n:03}" for n in range(62)], "File Name": names, "Text": messy[1]}
    )
    splits = ["train"] * 61 + ["test"]
    table.assign(licence="CC " + table["id"], split=splits).to_csv(
        "sheet.csv", sep=";", index=False
    )


CLEAN = ("clean", "sheet.csv", "--images", "photos", "-o", "out.csv")


def test_the_file_comes_back_less_the_dropped_and_with_the_moves(sheet):
    lines = Path("sheet.csv").read_text().splitlines()
    result = simicl(*CLEAN, "--findings", "found.jsonl")
    gone = {row for row, why in EXPECTED.items() if why.action == "drop"} - {25} | {20}
    moved = {n: f"{n:03};{n}.png;This is the thing {n};CC {n:03};train" for n in range(21, 26)}
    kept = [moved.get(row, line) for row, line in enumerate(lines[1:]) if row not in gone]
    assert Path("out.csv").read_text().splitlines() == [lines[0], *kept]
    assert Path("sheet.csv").read_text().splitlines() == lines
    for text in (
        "Read 62 pairs, and wrote 54",
        "Moved: 5",
        f"3  {reasons.BOILERPLATE.text}",
        "--review",
    ):
        assert text in result.stdout
    found = list(map(json.loads, Path("found.jsonl").read_text().splitlines()))
    assert (found[61]["reason"], found[40]["score"]) == (reasons.LEAKED.text, None)


def test_the_twins_of_a_caption_that_the_user_drops_go_to_review(sheet):
    Path("mine.csv").write_text("image,action\n50.png,drop\n")
    rows = [f"{n}.png,This is the thing {n}" for n in range(42, 60)]
    rows[8:10] = ["50.png,The thing 50 and the thing 51", "51.png,the thing 50 and the thing 51."]
    Path("sheet.csv").write_text("\n".join(["image,caption", *rows]))
    found = []
    for more in ([], ["--decisions", "mine.csv"]):
        simicl(*CLEAN, "--findings", "found.jsonl", *more)
        found.append(json.loads(Path("found.jsonl").read_text().splitlines()[9]))
    assert [(own["action"], own["code"]) for own in found] == [("keep", ""), ("review", "twin")]


def test_score_and_filter_call_the_same_pairs_wrong(sheet):
    Path("usable.csv").write_text(
        "".join(
            line
            for n, line in enumerate(Path("sheet.csv").read_text().splitlines(True), -1)
            if n not in (25, 40, 41)
        )
    )
    simicl("clean", "usable.csv", *CLEAN[2:], "--findings", "found.parquet")
    actions = pd.read_parquet("found.parquet")["action"]
    wrong = actions.isin(["drop", "move"]).sum()
    assert (
        f"{wrong} pair(s) are probably wrong" in simicl("score", "usable.csv", *CLEAN[2:4]).stdout
    )

    table = read_own_data(Path("usable.csv"), Path("photos"), Hints()).prepare(skip_broken=False)
    found, _ = find(table, Models(DEFAULT_ENCODER))
    scores = moves(table, found, CachedEncoder(DEFAULT_ENCODER))
    assert is_wrong(found).equals(actions.isin(["drop", "move"])) and wrong >= 9
    assert (scores["best_image"][2], scores["best_image"][20]) == ("50.png", "21.png")
    assert pd.isna(scores["best_image"][4])


def test_decisions_overrule_the_findings(sheet):
    rows = ["2;2.png;Keep;", "7;7.png;drop;", "25;25.png;keep;'=Mine", "24;24.png;drop;", "", ";;;"]
    Path("mine.csv").write_text("\n".join(["Row;Image;Action;Caption", *rows]))
    simicl(*CLEAN, "--decisions", "mine.csv", "--findings", "found.csv")
    captions = pd.read_csv("out.csv", sep=";", index_col="id")["Text"]
    assert (captions[2], captions[25], 7 in captions) == ("Such a thing 50", "'=Mine", False)
    assert pd.read_csv("found.csv")["action"][[2, 7, 24]].tolist() == ["keep", "drop", "drop"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["-o", "sheet.csv"], "an input or another output"),
        (["-o", "out.json"], "must end in .csv"),
        (["--findings", "out.csv"], "an input or another output"),
        (["--findings", "found.xlsx"], "must end in .csv"),
        (["--review", "photos/3.png"], "must end in .html"),
        (["--vlm", "mine"], "needs --thorough"),
        (["--images", "elsewhere"], "No pair is left"),
    ],
)
def test_bad_options_stop_it_before_any_work(sheet, more, message):
    Path("elsewhere").mkdir()
    shutil.copy("photos/0.png", "elsewhere/other.png")
    with pytest.raises(InputError, match=message):
        simicl(*CLEAN, *more)
    assert not Path("store").exists()


def test_a_folder_of_sidecars_gives_a_new_folder(sheet, messy):
    for image, caption in zip(*messy, strict=True):
        Path(image).with_suffix(".txt").write_text(caption or "")
    for taken in ("photos/clean", "sheet.csv"):
        with pytest.raises(InputError, match=r"never changed|exists already"):
            simicl("clean", "photos", "-o", taken)
    simicl("clean", "photos", "-o", "new")
    assert Path("new/22.txt").read_text() == "This is the thing 22"
    assert Path("new/3.png").read_bytes() == Path("photos/3.png").read_bytes()
    assert not [*Path("new").glob("2.*"), *Path("new").glob("20.*")]
