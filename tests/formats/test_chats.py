import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from simicl.core.errors import InputError
from simicl.evaluation.tokenizer import tokenize
from simicl.formats.chat import Chat
from simicl.formats.own_data import MISSING, REMOTE, read_own_data
from simicl.formats.predictions import read_matched
from simicl.formats.questions import asks_for_a_description
from simicl.formats.reading import read_document
from simicl.formats.records import ANSWER, SEVERAL_PHOTOS, TEXT_ONLY, Hints, queue_of

DESCRIBE, COUNT = "Describe the picture.", "How many dogs?"


def llava(*said, system=None):
    turns = [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(said)]
    turns[0]["value"] = f"<image>\n{said[0]}"
    first = [{"from": "system", "value": system}] if system else []
    return {"image": "a.jpg", "conversations": first + turns}


def typed(*said, system=None):
    turns = [
        {"role": ("user", "assistant")[n % 2], "content": [{"type": "text", "text": text}]}
        for n, text in enumerate(said)
    ]
    turns[0]["content"].insert(0, {"type": "image", "image": "a.jpg"})
    return {"messages": ([{"role": "system", "content": system}] if system else []) + turns}


def swift(question, answer):
    return {"query": f"<image>{question}", "response": answer, "images": ["a.jpg"]}


def trl(question, answer):
    turns = [[{"role": "user", "content": question}], [{"role": "assistant", "content": answer}]]
    return {"image": "a.jpg", "prompt": turns[0], "completion": turns[1]}


def plain(question, answer):
    return {"image": "a.jpg", "prompt": question, "completion": answer}


def save(path, rows):
    if path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    else:
        getattr(pd.DataFrame(rows), f"to_{path.suffix[1:]}")(path)
    return path


@pytest.mark.parametrize(
    "question",
    [
        "Render a clear and concise summary of the photo.",
        "What is in the photo?",
        "What's happening in the scene?",
        "Provide a one-sentence caption for the provided image.",
        "Please describe this chest X-ray.",
        "Write a caption for the satellite image in French.",
        "Describe it in 2 sentences",
        "Generate the findings section for this chest radiograph.",
        "Please provide a detailed medical report based on the CT scan.",
        "Write a product title for this item.",
        "Summarize this chart.",
        "Describe the X-ray in one paragraph.",
        "Beschreibe das Bild.",
        "请详细描述这张图片。",
    ],
)
def test_a_request_for_a_description(question):
    assert asks_for_a_description(question)


@pytest.mark.parametrize(
    "question",
    [
        "Describe the hat in the image.",
        "Describe the man's mood.",
        "Describe the image's lighting.",
        "Describe this region: [0.1, 0.2, 0.5, 0.9]",
        "Give the box of the region this sentence describes: a dog",
        "Is this caption for the image correct? A dog runs.",
        "Does the image show a dog?",
        "Can you see it?",
        "What text is shown in the image?",
        "What does the picture say?",
        "What colour is shown?",
        "Describe the image in one word.",
        "Are there any findings in this X-ray?",
        "Report the size of the nodule in this scan.",
        "What is the title of this book?",
        "What is the title of the chart?",
        "What is the impression of the chest tube?",
        "Explain.",
        "Tell me more.",
        "Wie viele Hunde sind auf dem Bild?",
    ],
)
def test_a_question(question):
    assert not asks_for_a_description(question)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ".csv"])
@pytest.mark.parametrize("layout", [llava, typed, swift, trl, plain])
def test_each_layout_is_read_and_revised_alike(tmp_path, layout, suffix):
    said = [(DESCRIBE, "A dog"), (COUNT, "2"), (DESCRIBE, "Junk"), ("", "A cat")]
    source = save(tmp_path / f"a{suffix}", [layout(*own) for own in said])
    document = read_document(source, Hints())
    assert [(r.image, r.caption, r.no_pair) for r in document.records] == [
        ("a.jpg", answer, ANSWER if question == COUNT else "") for question, answer in said
    ]
    assert document.other_cells([1]) == {1: {"question": COUNT}}

    document.write(output := tmp_path / f"b{suffix}", queue_of({0: ["One", "Two"], 2: []}))
    written = read_document(output, Hints())
    assert [record.caption for record in written.records] == ["One", "Two", "2", "A cat"]
    if suffix == ".jsonl":
        wanted = [(DESCRIBE, "One"), (DESCRIBE, "Two"), said[1], said[3]]
        assert [*map(json.loads, output.read_text().splitlines())] == [layout(*w) for w in wanted]


revisions = st.sampled_from([None, [], ["New"], ["New", "Further"]])


@pytest.mark.parametrize("layout", [llava, typed])
@given(st.lists(revisions, min_size=1, max_size=4), st.sampled_from([None, "Be kind."]))
def test_a_record_comes_back_valid_with_its_other_answers_or_goes_whole(layout, revised, system):
    said = [text for n in range(len(revised)) for text in (f"Question {n}", f"Answer {n}")]
    key = [*(row := layout(*said, system=system))][-1]
    chats = [Chat(row | own, [], key, "") for own in Chat(row, [], key, "").revised(revised)]
    for chat in chats:
        roles = ["system"] * bool(system) + ["user", "assistant"] * len(chat.exchanges)
        assert [turn.role for turn in chat.turns] == roles and chat.exchanges
        marks = [len(turn.photo_marks()) for turn in chat.turns]
        assert sum(marks) == marks[roles.index("user")] == 1
    assert sorted(
        (e.question, e.answer.text()) for chat in chats for e in chat.exchanges
    ) == sorted(
        (f"Question {n}", text)
        for n, own in enumerate(revised)
        for text in ([f"Answer {n}"] if own is None else own)
    )


def test_what_is_no_pair_is_counted_and_no_error(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    rows = [
        llava(DESCRIBE, "A dog", COUNT, "1"),
        {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]},
        llava(DESCRIBE, "Two dogs") | {"image": ["a.jpg", "gone.jpg"]},
        llava("", "3", system="Count the dogs."),
        llava("", "A pet", system="You are a helpful assistant."),
        swift(DESCRIBE, "A cub") | {"history": [[COUNT, "1"]]},
        {"image": "a.jpg", "caption": "A hound"},
    ]
    data = read_own_data(save(tmp_path / "a.jsonl", rows), tmp_path, Hints())
    assert data.unusable == {1: ANSWER, 2: TEXT_ONLY, 3: SEVERAL_PHOTOS, 4: ANSWER, 6: ANSWER}
    source = data.source(skip_broken=False)
    assert [pair.caption for pair in source.pairs] == ["A dog", "A pet", "A hound"]
    assert [note.split()[2] for note in source.notes] == ["3", "1", "1"]
    assert data.rows_without({0}) == [5, 7]

    rows += [llava(DESCRIBE, "A cat", COUNT, "0") | {"image": name} for name in ("b", "http://c/d")]
    data = read_own_data(save(tmp_path / "a.jsonl", rows), tmp_path, Hints())
    assert [data.unusable[row] for row in range(8, 12)] == [MISSING, MISSING, REMOTE, ANSWER]
    with pytest.raises(InputError, match=r"(?s)No pair is left.*without a photo.*--image-column"):
        read_own_data(save(tmp_path / "a.jsonl", rows[1:2]), tmp_path, Hints()).source(False)


@pytest.mark.parametrize("answer", ["completion", "response"])
def test_evaluate_scores_the_answer_whatever_the_prompt_and_only_against_captions(tmp_path, answer):
    mine = save(tmp_path / "mine.jsonl", [{"image": "a.jpg", "prompt": "Go on", answer: "A dog"}])
    true = save(tmp_path / "true.jsonl", [llava(DESCRIBE, "A hound", COUNT, "1")])
    matched = read_matched(mine, true, Hints(), only_predicted=False)
    assert matched[:2] == ({"a.jpg": "A dog"}, {"a.jpg": ["A hound"]})


def test_an_accent_counts_the_same_however_it_is_stored():
    assert tokenize("Un cafe\u0301-bar, \u1112\u1161\u11ab") == tokenize("Un caf\u00e9-bar, \ud55c")
