"""A narrow domain and a catalogue, drawn as vectors, and what is learnt from such a file."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from simicl.api import clean_pairs, score_pairs
from simicl.core.vectors import unit
from simicl.curation.cleaning import find_in_file
from simicl.curation.decisions import Decision
from simicl.curation.doubt import chances, wrong_share
from simicl.curation.findings import Models, typed
from simicl.curation.lessons import taught
from simicl.curation.word_groups import groups_of
from simicl.encoders import cached
from simicl.formats.own_data import read_own_data
from simicl.formats.records import Hints
from simicl.pairs.rival_words import LISTED, replaced
from simicl.scoring import fitted
from simicl.scoring.fitted import FittedJudge

from .conftest import direction

COLOURS, KINDS = ["Red", "Green", "Blue", "Yellow", "Purple"], ["Bag", "Cap", "Belt", "Watch"]


@pytest.fixture
def shop(numbered, monkeypatch):
    """Photo n shows COLOURS[n % 5] and KINDS[n % 4]. The encoder does not know what a cap is."""

    class Encoder:
        def pixels_of(self, photo):
            return photo

        def embed_photos(self, photos):
            numbers = [round(photo.getpixel((0, 0))[0] / 4) for photo in photos]
            pooled = [
                0.6 * direction(COLOURS[n % 5].lower())
                + direction(KINDS[n % 4].lower().replace("cap", "?"))
                + 0.3 * direction(str(n))
                for n in numbers
            ]
            return {"pooled": np.float32(pooled), "patches": np.ones((len(photos), 1, 1, 1))}

        def embed_captions(self, texts):
            return {
                "pooled": np.float32([sum(map(direction, text.lower().split())) for text in texts])
            }

    monkeypatch.setattr(
        cached, "find_checkpoint", lambda _: cached.PretrainedModel("shop", "0", Encoder)
    )
    brands = ["Acme", "Zeta", "Orbit"]
    return numbered[0], [f"{brands[n % 3]} {COLOURS[n % 5]} {KINDS[n % 4]}" for n in range(60)]


def test_a_class_that_the_encoder_does_not_know_is_kept_and_scored_as_easy(shop):
    images, captions = shop[0], [f"a plain {KINDS[n % 4].lower()}" for n in range(60)]
    captions[0] = "a plain belt"
    found = clean_pairs(images, captions)
    assert found["action"][found["action"] != "keep"].to_dict() == {0: "drop"}
    plain, own = (
        score_pairs(images, captions, method=m)["difficulty"] for m in ("simi", "simi-fitted")
    )
    caps = plain.index % 4 == 1
    assert (own[0] - own[caps]).min() > 2 * (own[caps].mean() - own[~caps][1:].mean())
    assert plain[caps].mean() > (plain[0] + plain[~caps][1:].mean()) / 2


@pytest.mark.parametrize(
    ("groups", "is_named", "is_flagged"),
    [
        ([[n, n + 20, n + 40] for n in (0, 1, 2, 3, 4)], False, True),  # like photos in each
        ([range(1, 60, 4), [0, 20], [2, 22]], True, True),  # one group has most of the rows
        ([range(1, 60, 4), [0, 20], [2, 22]], False, False),  # so most photos are of one kind
        ([[n, n + 20, n + 40] for n in (0, 2)], True, False),  # two are not many
    ],
)
def test_a_text_that_many_groups_share_and_that_fits_none_goes_to_review(
    shop, groups, is_named, is_flagged
):
    group_of = {row: f"p{number}" for number, rows in enumerate(groups) for row in rows}
    rows = pd.DataFrame({"image": shop[0], "caption": shop[1]})
    rows.loc[list(group_of), "caption"] = "Write your findings in this box"
    if is_named:
        rows["case"] = [group_of.get(row, f"q{row}") for row in rows.index]
    rows.to_csv("mine.csv", index=False)
    data = read_own_data(Path("mine.csv"), Path(), Hints(group_column="case" if is_named else None))
    found = find_in_file(data, Models("shop")).table
    planted = found.loc[list(group_of)]
    assert planted["code"].isin(["shared", "mismatch"]).all() == is_flagged
    assert (planted["doubt"] >= 0.5).all() == is_flagged
    assert (found["action"].drop(planted.index) == "keep").all()


def test_a_file_with_one_caption_for_all_is_not_sent_to_review(shop):
    assert set(clean_pairs(shop[0], ["a photo of sks"] * 60)["action"]) == {"keep"}


def test_a_wrong_colour_is_named_with_its_replacement_and_never_dropped(shop):
    images, captions = shop
    wrong = {2: "Red", 10: "Green", 23: "Blue", 44: "Yellow"}
    given = [
        replaced(c, COLOURS[n % 5], wrong[n].lower()) if n in wrong else c
        for n, c in enumerate(captions)
    ]
    found = clean_pairs(images, given).query("action != 'keep'")
    assert {row: words[0] for row, words in found["words"].items()} == wrong
    assert found["suggestion"].tolist() == [captions[row] for row in wrong]
    assert set(found["code"]) == {"rival"} and set(found["action"]) == {"review"}


def test_a_group_is_not_used_where_its_words_do_not_win(shop):
    rng = np.random.default_rng(0)
    captions = [f"{rng.choice(COLOURS)} thing, a {KINDS[n % 4].lower()}" for n in range(60)]
    assert clean_pairs(shop[0], captions)["suggestion"].isna().all()


def test_the_last_words_of_varied_sentences_give_no_group():
    ends = ["table", "street", "plate"] * 10 + [*map("".join, product("bcdfgh", "aeiou", "lm"))]
    assert groups_of([f"it is on the {end}" for end in ends]) == [*LISTED]
    assert len(groups_of([f"it is on the {end}" for end in ends[:50]])) == len(LISTED) + 1


def test_a_titles_last_word_gives_a_group_and_a_brand_does_not(shop):
    assert [sorted(group.words) for group in groups_of(shop[1])[len(LISTED) :]] == [
        sorted(map(str.lower, KINDS))
    ]


@pytest.mark.parametrize(
    ("caption", "word", "rival", "expected"),
    [
        ("A red bag", "red", "orange", "An orange bag"),
        ("Red Chief RED Cap", "RED", "blue", "Red Chief BLUE Cap"),
    ],
)
def test_a_rival_takes_the_words_case_and_article(caption, word, rival, expected):
    assert replaced(caption, word, rival) == expected


def test_the_closed_form_is_a_fit_that_never_saw_the_photo():
    rng = np.random.default_rng(0)
    photos, captions = (unit(rng.normal(size=(n, 16))).astype(np.float32) for n in (12, 24))
    judge = FittedJudge(photos, captions, np.arange(24) // 2)
    centred, targets = unit(photos - photos.mean(0)), unit(captions - captions.mean(0))
    kernel, targets = (
        np.exp(fitted.SHARPNESS * (centred @ centred.T - 1)),
        targets.reshape(12, 2, 16).mean(1),
    )
    for photo in range(12):
        rest = np.arange(12) != photo
        weights = np.linalg.solve(kernel[rest][:, rest] + fitted.RIDGE * np.eye(11), targets[rest])
        assert judge._left_out[photo] == pytest.approx(
            unit(kernel[photo, rest] @ weights), abs=1e-4
        )


def test_copies_of_a_wrong_pair_do_not_vouch_for_one_another(shop):
    images, captions = shop[0], [f"a plain {KINDS[n % 4].lower()}" for n in range(60)]
    captions[0] = "a plain belt"
    copies = [f"copy{n}.png" for n in range(8)]
    for name in copies:
        Path(name).write_bytes(Path(images[0]).read_bytes())
    alone = score_pairs(images, captions, method="simi-fitted")["score"]
    among = score_pairs([*images, *copies], [*captions, *[captions[0]] * 8], method="simi-fitted")
    assert among["score"].tolist() == pytest.approx([*alone, *[alone[0]] * 8], abs=1e-4)


@pytest.mark.parametrize("share", [0.05, 0.4, 0.8])
def test_doubt_is_a_chance_at_any_share(share):
    rng, covered, bands = np.random.default_rng(0), [], []
    for _ in range(20):
        wrong = rng.random(500) < share
        ratios = 2 * rng.normal(2 * wrong, 1) - 2  # of N(2, 1) against N(0, 1)
        doubts = chances(pd.DataFrame({"near": ratios}))["near"].to_numpy()
        _, low, high = wrong_share(doubts)
        covered.append(low <= wrong.mean() <= high < low + 0.3)
        bands.append(pd.DataFrame({"doubt": doubts, "wrong": wrong}))
    both = pd.concat(bands)
    means = both.groupby(both["doubt"] // 0.25).mean()
    assert np.mean(covered) >= 0.95 and (means["doubt"] - means["wrong"]).abs().max() < 0.07


@pytest.fixture
def found():
    """A hundred captions each about "sky" and "sea", doubted alike. One is dropped."""
    doubt = expit(np.random.default_rng(0).normal(0, 1, 200))
    rows = pd.DataFrame({"row": range(200), "caption": ["a sky", "a sea"] * 100, "doubt": doubt})
    rows = rows.assign(
        score=0.1,
        action=np.where(doubt > 0.5, "review", "keep"),
        code=np.where(doubt > 0.5, "weak", ""),
    )
    rows.loc[198, ["action", "code"]] = ["drop", "mismatch"]
    return typed(rows)


def test_decisions_change_what_goes_to_review_and_nothing_that_is_written(found):
    after, notes = taught(found, {row: Decision(["keep", "drop"][row % 2]) for row in range(40)})
    rest = after[40:198]
    assert ((rest["action"] == "review") == (rest["caption"] == "a sea")).mean() > 0.95
    assert after["row"][after["action"] == "drop"].tolist() == [198] and "40 of your" in notes[0]


@pytest.mark.parametrize("actions", [["keep", "drop"] * 5, ["drop"] * 40])
def test_too_few_or_one_sided_decisions_teach_nothing(found, actions):
    after, notes = taught(found, dict(enumerate(map(Decision, actions))))
    assert after.equals(found) and not notes


def test_decisions_that_the_doubts_already_foretell_teach_nothing(found):
    rng = np.random.default_rng(1)
    made = {r: Decision("drop" if rng.random() < found["doubt"][r] else "keep") for r in range(60)}
    assert taught(found, made).table.equals(found)


@pytest.mark.slow
def test_true_captions_of_like_photos_are_neither_moved_nor_dropped(shared):
    rows = pd.read_csv(shared / "aerial/captions.csv").query("split == 'train'")
    rows = rows[rows["kind"].isin(["agricultural", "harbor", "beach", "runway"])]
    rows = rows.groupby("kind").head(60)
    rows = rows[
        (rows["kind"] == "agricultural") | ~rows["caption"].str.contains("farmland|cropland")
    ]
    found = clean_pairs(
        [shared / "aerial/images" / name for name in rows["image"]], rows["caption"]
    )
    assert set(found["action"]) <= {"keep", "review"} and (found["action"] == "keep").mean() > 0.95
