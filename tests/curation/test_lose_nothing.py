"""True data that looks like a fault must come back."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from simicl.api import clean_pairs
from simicl.core.errors import InputError
from simicl.curation import reasons

from .commands import cleaned, simicl


@pytest.fixture
def pairs(numbered):
    return list(zip(*numbered, strict=True))


@pytest.mark.parametrize("text", ["7", "ABC-1234", "anna1990", "🐕", "Anna Smith", "http://a.b/c"])
def test_a_text_that_the_encoder_cannot_know_stays(pairs, text):
    for row in (3, 20, 21, 40):
        pairs[row] = (pairs[row][0], text)
    codes, back = cleaned(pairs)
    assert back == pairs and set(codes) <= {3, 20, 21, 40}


def test_a_repeat_goes_only_if_it_is_the_same_in_every_cell(pairs):
    rows = [(*pair, "S", "train") for pair in pairs]
    shutil.copy(pairs[5][0], "same.png")
    rows += [
        rows[1],
        (*pairs[2], "M", "train"),
        (*pairs[3], "S", "test"),
        (pairs[4][0], pairs[4][1].upper().replace("THING", "thing"), "S", "train"),
        ("same.png", *rows[5][1:]),  # in another folder, which may be a label
    ]
    columns = ["image", "caption", "size", "split"]
    codes, back = cleaned(rows, columns)
    assert codes == {
        3: "leaked",
        60: "repeated",
        61: "similar",
        62: "leaked",
        63: "similar",
        64: "similar",
    }
    assert back == rows[:60] + rows[61:]
    assert pd.read_parquet("found.parquet")["repeats"].dropna().tolist() == [1, 2, 3, 4, 5]
    assert sorted(cleaned(rows[::-1], columns)[1]) == sorted(back)


def test_two_of_a_photos_usual_captions_may_be_the_same(pairs):
    rows = [(image, f"{caption}{end}") for image, caption in pairs for end in ("", " here")]
    rows[1] = rows[0]
    assert cleaned(rows) == ({}, rows)
    assert cleaned([*rows, rows[9]]) == ({120: "repeated"}, rows)


def test_a_photo_that_may_be_there_is_not_missing(pairs):
    Path("disk").symlink_to("unmounted")
    Path("photos/link.png").symlink_to("../unmounted/link.png")
    Path("photos/odd.png").write_bytes(b"a kind that is yet to come")
    odd = ["disk/1.png", "photos/link.png", "photos/odd.png", "https://a.example/1.png", ""]
    rows = [*pairs, *((name, "A dog") for name in odd)]
    codes, back = cleaned([*rows, ("photos/absent.png", "A dog")])
    assert back == rows and codes[65] == "missing" and len(codes) == 6
    assert "drop" not in set(clean_pairs(*zip(*rows, strict=True))["action"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image, caption: (f"elsewhere/x{image[7:]}", caption), "missing.*--images"),
        (lambda image, caption: (image, ""), "empty.*'caption' were read.*--caption-column"),
        (lambda image, caption: (image, Path(image).name), "a file name.*line 2"),
    ],
)
def test_nothing_is_written_if_most_would_go(pairs, change, cause):
    with pytest.raises(InputError, match=f"(?s)31 of 60 pairs.*{cause}"):
        cleaned([change(*pair) for pair in pairs[:31]] + pairs[31:])
    assert not Path("out.csv").exists() and not Path("store").exists()
    assert cleaned([change(*pair) for pair in pairs[:30]] + pairs[30:])[1] == pairs[30:]


def test_lines_of_one_text_go_together_or_stay(pairs):
    for image, caption in pairs:
        Path(image).with_suffix(".txt").write_text(f"{caption}\n")
    Path("photos/1.txt").write_text(text := "This is the thing 1.\nDSC_0001.jpg\n")
    Path("photos/2.txt").write_text("Such a thing 50\nIMG_2041.jpg\n")
    simicl("clean", "photos", "-o", "out", "--findings", "found.csv")
    assert Path("out/1.txt").read_text() == text and not [*Path("out").glob("2.*")]
    assert pd.read_csv("found.csv")["code"].tolist().count(reasons.PART.code) == 1


def test_the_summary_counts_every_record_once(pairs):
    def chat(*texts):
        return [{"from": ["human", "gpt"][n % 2], "value": text} for n, text in enumerate(texts)]

    rows = [
        {"image": image, "conversations": chat("<image>\nDescribe it.", caption, "How many?", "1")}
        for image, caption in pairs
    ]
    rows.append({"conversations": chat("What is 2 + 2?", "4")})
    Path("in.json").write_text(json.dumps(rows))
    Path(pairs[9][0]).write_bytes(b"")
    said = simicl("clean", "in.json", "-o", "out.json").stdout
    assert json.loads(Path("out.json").read_text()) == rows[:9] + rows[10:]
    counts = dict(re.findall(r"^(Dropped|Kept[^:]*): (\d+)$", said, re.MULTILINE))
    assert counts["Dropped"] == "2" and sum(map(int, counts.values())) == 121
    assert "Read 121 pairs" in said and "image, conversations" in said


def test_markup_and_placeholders_go_to_review_with_a_suggestion(numbered):
    images, captions = numbered
    captions[3], captions[4] = "This is<br>the thing 3 &amp; more", "Untitled product"
    found = clean_pairs([*images, images[4]], [*captions, "This is the thing 4"]).loc[[3, 4]]
    assert found["code"].tolist() == ["markup", "placeholder"] and {*found["action"]} == {"review"}
    assert found["suggestion"].tolist() == ["This is the thing 3 & more", "This is the thing 4"]


def test_a_batch_is_judged_as_it_would_be_within_its_reference(pairs):
    batch = [(pairs[57][0], "Such a thing 12"), pairs[58], (pairs[7][0], "A thing 7"), pairs[8]]
    cleaned(pairs[:57] + batch)
    together = pd.read_parquet("found.parquet")[57:]
    Path("in.csv").rename("both.csv")
    pd.DataFrame(pairs[:57], columns=["image", "caption"]).to_csv("known.csv", index=False)

    assert cleaned(batch) == ({}, batch)
    codes, back = cleaned(batch, more=["--reference", "known.csv", "--review", "page.html"])
    assert codes == {0: "mismatch", 2: "listed", 3: "listed"} and back == batch[1:]
    found = pd.read_parquet("found.parquet")
    assert found["doubt"].tolist() == pytest.approx(together["doubt"].tolist(), abs=1e-3)
    with pytest.raises(InputError, match="an input"):
        cleaned(batch, more=["--reference", "known.csv", "-o", "known.csv"])
