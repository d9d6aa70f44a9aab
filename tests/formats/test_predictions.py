import json
from pathlib import Path

import pandas as pd
import pytest

from simicl.core.errors import InputError
from simicl.formats.echoes import model_words
from simicl.formats.predictions import read_matched
from simicl.formats.records import Hints

PHOTOS = ["1.png", "2.png", "3.png"]
TRUE = ["A grey cat sleeps, curled up.", "Two boats cross a lake.", "A boy kicks a ball."]
SAID = ["a cat asleep, on a rug", "boats on the water", "a child plays football"]
OTHER = ["some kind of animal", "a lot of water", "someone is outside"]
ASKED = ["Describe this image."] * 3


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, **columns):
    table, path = pd.DataFrame(columns), Path(name)
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    return path


def match(predictions, references=None, hints=None, **options):
    references = references or saved("true.csv", image=PHOTOS, caption=TRUE)
    only_predicted = options.pop("only_predicted", False)
    return read_matched(predictions, references, hints or Hints(), only_predicted, **options)


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("column", "beside"),
    [
        ("Predicted Caption", {"Caption": TRUE}),
        ("hyp", {"text": OTHER, "pred_score": [0.1, 0.2, 0.3]}),
        ("blip_prediction", {"caption": OTHER}),
        ("prediction", {"question": ASKED, "answer": TRUE}),
        ("output", {"caption": [text.lower() for text in TRUE], "prompt": ASKED}),
        ("response", {"text": ASKED, "gt_caption": OTHER}),
        ("result", {"prompt": ASKED}),
        ("caption", {"generated_at": ["2 May, 10:00"] * 3, "title": OTHER}),
        ("prompt", {}),
    ],
)
def test_the_predictions_are_read_and_their_column_is_said(kind, column, beside):
    matched = match(saved(f"mine.{kind}", img_id=PHOTOS, **beside, **{column: SAID}))
    assert matched.captions == dict(zip(PHOTOS, SAID, strict=True))
    assert f"('img_id', {column!r})" in matched.read[0] and not matched.notes


@pytest.mark.parametrize(
    "columns",
    [
        {"pred_a": SAID, "pred_b": OTHER},
        {"caption": OTHER, "output": SAID},
        {"caption": TRUE, "blip2": SAID},
        {"prompt": ASKED, "blip2": SAID},
    ],
)
def test_where_two_columns_could_be_meant_the_user_names_one(columns):
    mine = saved("mine.csv", image=PHOTOS, **columns)
    with pytest.raises(InputError, match="--prediction-column"):
        match(mine)
    column = next(name for name, texts in columns.items() if texts is SAID)
    assert [*match(mine, column=column).captions.values()] == SAID


def test_the_truth_never_stands_in_for_a_prediction():
    rows = [{"image": i, "caption": t, "pred": "a"} for i, t in zip(PHOTOS, TRUE, strict=True)]
    del rows[1]["pred"]
    Path("mine.json").write_text(json.dumps(rows))
    with pytest.raises(InputError, match=r"1 prediction\(s\) have no caption"):
        match(Path("mine.json"))
    mine = saved("mine.csv", image=PHOTOS, answer=TRUE, prediction=["", "", ""])
    assert [*match(mine).captions.values()] == ["", "", ""]
    assert "may hold the truth" in match(Path("true.csv")).notes[0]


def test_an_answer_beside_its_whole_chat_is_one_prediction():
    turns = [
        [{"role": "user", "content": ASKED[0]}, {"role": "assistant", "content": s}] for s in SAID
    ]
    photos = [[{"bytes": None, "path": f"/data/{name}"}] for name in PHOTOS]
    mine = saved("mine.jsonl", response=SAID, labels=TRUE, images=photos, messages=turns)
    assert [*match(mine).captions.values()] == SAID
    assert [*match(mine, mine).references.values()] == [[text] for text in TRUE]


def test_rows_without_photos_are_paired_only_where_the_order_is_certain():
    mine = saved("mine.jsonl", prompt=ASKED, predict=SAID, label=TRUE)
    assert match(mine).captions == dict(zip(PHOTOS, SAID, strict=True))
    both = match(mine, mine)
    assert (both.captions["line 2"], both.references["line 2"]) == (SAID[1], [TRUE[1]])
    with pytest.raises(InputError, match="nothing shows"):
        match(mine, saved("turned.csv", image=PHOTOS, caption=TRUE[::-1]))

    (lines := Path("mine.txt")).write_text(f"{SAID[0]}\r\n\r\n{SAID[2]}\r\n\r\n")
    (true := Path("true.txt")).write_text("\n".join(TRUE))
    assert [*match(lines, true).captions.values()] == [SAID[0], "", SAID[2]]
    with pytest.raises(InputError, match="names no photos"):
        match(lines)
    (listed := Path("mine.json")).write_text(json.dumps(SAID))
    assert [*match(listed, true).captions.values()] == SAID
    lines.write_text("\n".join(SAID[:2]))
    with pytest.raises(InputError, match="2 predictions and 3 references"):
        match(lines, true)


@pytest.mark.parametrize(
    "output",
    [
        "<think>Hm.</think>\n{}<|im_end|>",
        "It wants a caption.\n</think>\n\n{}",
        "<s> {}</s><pad><pad>",
        "USER: <image>\nWhat is it? ASSISTANT: {}",
        "A chat with a helper. USER:  \nGo on ASSISTANT: {} USER: And now? ASSISTANT: No",
        "system\nYou are helpful.\nuser\nGo on\nassistant\n{}",
        "user\n\n\nGo on\nmodel\n{}",
        "<|im_start|>user\nGo on<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>",
        "[INST] <image>\nGo on [/INST] {}",
        "Question: what is there? Answer: {}",
        "caption en\n{}",
        "[CLS] {} [SEP] [PAD]",
        "<image>Describe the photo briefly. {}",
        "Name the animal: {}",
    ],
)
def test_only_the_models_answer_is_scored(output):
    assert model_words(output.format(SAID[0]), "<image>\nName the animal:") == SAID[0]


@pytest.mark.parametrize(
    "caption",
    ["A shop assistant: she smiles", "a photo of a <unk>", "What a view. Hills", "A model\nposes"],
)
def test_a_caption_that_looks_a_little_like_a_prompt_stays(caption):
    assert model_words(caption, "a photo of") == caption


def test_words_that_frame_both_sides_are_no_match():
    mine = saved("mine.csv", image=PHOTOS, caption=[f"startseq {text} endseq" for text in SAID])
    true = saved("true.csv", image=PHOTOS, caption=[f"<start> {text} <end>" for text in TRUE])
    matched = match(mine, true)
    assert (matched.captions["1.png"], matched.references["1.png"]) == (SAID[0], [TRUE[0]])


def test_long_reasoning_is_taken_out_and_counted():
    outputs = [f"<think>{'Let me see. ' * 2000}</think>{text}" for text in SAID]
    matched = match(saved("mine.jsonl", image=PHOTOS, prompt=ASKED, response=outputs))
    assert [*matched.captions.values()] == SAID and "out of 3" in matched.read[0]


@pytest.mark.parametrize(
    ("own", "theirs", "is_same"),
    [
        ("val/{}.png", "test/{}.png", False),
        ("val/images/{}.png", "test/images/{}.jpg", False),
        ("/a/val/cats/{}.png", "/b/test/cats/{}.png", False),
        ("left/frame_000{}.png", "right/frame_000{}.png", False),
        ("/scratch/imgs/{}.png", "images/{}.jpg", True),
        ("/home/me/set/{}.png", "/mnt/you/set/{}.png", True),
        ("C:\\data\\test\\{}.jpg", "test/{}.png", True),
        ("mine/COCO_val2014_00{}.jpg", "val2014/COCO_val2014_00{}.jpg", True),
    ],
)
def test_a_name_in_another_folder_is_another_photo(own, theirs, is_same):
    mine = saved("mine.csv", image=[*map(own.format, "123")], caption=SAID)
    true = saved("true.csv", image=[*map(theirs.format, "123")], caption=TRUE)
    if is_same:
        assert match(mine, true).captions[theirs.format(2)] == SAID[1]
    else:
        with pytest.raises(InputError, match="lies in another folder"):
            match(mine, true)


def test_an_id_is_not_taken_for_another_photos_number():
    true = saved("true.csv", image=PHOTOS, image_id=[2, 3, 1], caption=TRUE)
    mine = saved("mine.json", image_id=[1, 2, 3], caption=SAID)
    with pytest.raises(InputError, match=r"1 is the id of 3\.png .* name of 1\.png.*--match-by"):
        match(mine, true)
    assert match(mine, true, match_by="id").captions["3.png"] == SAID[0]
    assert match(mine, true, match_by="name").captions["1.png"] == SAID[0]
    named = saved("named.csv", image=PHOTOS, image_id=[1, 2, 3], caption=SAID)
    assert match(named, true).captions["1.png"] == SAID[0]
    with pytest.raises(InputError, match="no reference for 3"):
        match(
            named, saved("b.csv", image=["a.png", "b.png", "c.png"], image_id=[1, 2, 3], text=TRUE)
        )


@pytest.mark.parametrize(
    "marks",
    [
        {"image": PHOTOS, "split": ["restval", "test", "test"]},
        {"image": ["train/1.png", "test/2.png", "test/3.png"]},
    ],
)
def test_training_photos_count_only_where_nothing_else_was_predicted(marks):
    true = saved("true.csv", **marks, caption=TRUE)
    for first, notes in ((0, ["Left out 1 predicted"]), (1, [])):
        matched = match(saved("mine.csv", image=PHOTOS[first:], caption=SAID[first:]), true)
        assert [*matched.captions.values()] == SAID[1:]
        assert [note[:20] for note in matched.notes] == notes
    matched = match(saved("mine.csv", image=PHOTOS[:1], caption=SAID[:1]), true)
    assert [*matched.captions.values()] == SAID[:1] and "may be too high" in matched.notes[0]


def test_references_in_other_languages_are_left_out_or_named():
    german = ["Eine graue Katze schläft.", "Zwei Boote überqueren einen See.", "Ein Junge spielt."]
    columns = {"image": PHOTOS * 2, "caption": german + TRUE}
    true = saved("true.csv", **columns, locale=["de"] * 3 + ["en-GB", "en_US", "en"])
    mine = saved("mine.csv", image=PHOTOS, caption=SAID)
    assert [*match(mine, true).references.values()] == [[text] for text in TRUE]
    said = saved("german.csv", image=PHOTOS, caption=["eine Katze", "zwei Boote", "ein Kind"])
    assert [*match(said, true).references.values()] == [[text] for text in german]
    assert "several languages" in match(mine, saved("bare.csv", **columns)).notes[0]


def test_views_that_share_an_id_share_a_prediction():
    true = saved("true.csv", image=PHOTOS, image_id=[7, 7, 8], caption=TRUE)
    matched = match(saved("mine.json", image_id=[7, 8], caption=SAID[:2]), true)
    assert matched.references == {"7": TRUE[:2], "8": TRUE[2:]}


def test_each_photo_has_its_group_and_its_other_cells():
    true = saved("true.csv", image=PHOTOS, caption=TRUE, reel=["a", "a", ""], kind=[*"xyz"])
    mine = saved("mine.csv", image=PHOTOS[:0:-1], caption=SAID[1:])
    matched = match(mine, true, Hints(group_column="reel"), only_predicted=True)
    assert matched.groups == {"2.png": "a", "3.png": ""}
    photos = matched.table(Path()).photos_with(matched.columns()).set_index("image")
    assert photos[["reel", "kind", "references"]].T.to_dict("list") == {
        "2.png": ["a", "y", [TRUE[1]]],
        "3.png": ["", "z", [TRUE[2]]],
    }
