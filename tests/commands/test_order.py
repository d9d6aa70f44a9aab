import base64
import json
import re
import shlex
from pathlib import Path

import datasets
import pandas as pd
import pytest

from simicl.core.errors import InputError
from simicl.formats.own_data import read_own_data
from simicl.formats.records import Hints, content_of, queue_of, save
from simicl.scoring.own import column_scores

DOCS = Path(__file__).parents[2] / "docs/own-trainer.md"
BY_COLUMN = ["--method", "column:hard"]
TRAINING = [n for n in range(14) if n not in (3, 4)]


def rows():
    """Later ones are easier."""
    splits = {3: "val", 4: "test"}
    return [
        {"image": f"images/photo{n:02}.jpg", "caption": f'Né, "{n}"', "hard": 20 - n, "n": n}
        | {"split": splits.get(n, "train")}
        for n in range(14)
    ]


def write(name, records):
    if name.endswith(".csv"):
        Path(name).write_text(pd.DataFrame(records).to_csv(index=False).rstrip())
    elif name.endswith(".parquet"):
        pd.DataFrame(records).to_parquet(name)
    elif name.endswith(".json"):
        Path(name).write_text(json.dumps(records, indent=1, ensure_ascii=False))
    else:
        save(Path(name), ["\n".join(map(json.dumps, records))])


def load(name):
    """Through `datasets`, with a cache that ends with the test."""
    if name.endswith(".zst"):
        Path(name := f"{name}.jsonl").write_bytes(content_of(Path(name[:-6])))
    read = {"csv": "from_csv", "parquet": "from_parquet"}.get(name.split(".")[-1], "from_json")
    return getattr(datasets.Dataset, read)(name, cache_dir="cache")


def inline(row):
    return row | {"image": base64.b64encode(Path(row["image"]).read_bytes()).decode()}


def as_chat(row):
    turns = [("user", "<image>Describe this image."), ("assistant", row.pop("caption"))]
    messages = [{"role": role, "content": text} for role, text in turns]
    return {"messages": messages, "images": [row.pop("image")], **row}


@pytest.mark.parametrize(
    ("ending", "shape"),
    [
        *(
            (ending, dict)
            for ending in (".csv", ".jsonl", ".json", ".parquet", ".jsonl.zst", ".jsonl.gz")
        ),
        *((ending, as_chat) for ending in (".jsonl", ".parquet")),
        *((ending, inline) for ending in (".jsonl", ".json")),
        (".parquet", None),
    ],
)
def test_records_are_written_as_they_were_from_easy_to_hard(simicl, ending, shape):
    if shape:
        write(f"in{ending}", list(map(shape, rows())))
    else:
        held = [row | {"image": {"bytes": Path(row["image"]).read_bytes()}} for row in rows()]
        pictures = datasets.Dataset.from_list(held).cast_column("image", datasets.Image())
        pictures.to_parquet("in.parquet")
    simicl("order", f"in{ending}", "-o", f"out{ending}", *BY_COLUMN, "--epochs", 3)
    before, after = load(f"in{ending}"), load(f"out{ending}")
    assert after.features == before.features
    order = list(after["n"])
    assert after.to_list() == before.select(order).to_list()
    passes = order[:4], order[4:12], order[12:]
    assert [sorted(own) for own in passes] == [TRAINING[8:], TRAINING[4:], TRAINING]
    assert passes[2] not in (TRAINING, TRAINING[::-1])


def test_phases_and_a_single_pass(simicl):
    write("in.jsonl", rows())
    said = simicl("order", "in.jsonl", "-o", "p.jsonl", "--phases", *BY_COLUMN, "--buckets", 2)
    assert "disable_shuffling" in said.stdout
    assert [sorted(load(f"p-phase{p}.jsonl")["n"]) for p in (1, 2)] == [TRAINING[6:], TRAINING]
    simicl("order", "in.jsonl", "-o", "one.jsonl", *BY_COLUMN, "--easy", "high")
    order = list(load("one.jsonl")["n"])
    assert [n for at in (0, 4, 8) for n in sorted(order[at : at + 4])] == TRAINING


def test_records_without_a_pair_stay_unless_they_are_held_out(simicl):
    chats = list(map(as_chat, rows()))
    asked = [{"role": "user", "content": "Is it red?"}, {"role": "assistant", "content": "No"}]
    chats += [{"messages": asked, "n": 20}, {"messages": asked, "n": 21, "split": "test"}]
    chats += [{"messages": asked, "images": chats[n]["images"], "n": 22 + n} for n in (0, 3)]
    write("in.jsonl", chats)
    simicl("order", "in.jsonl", "-o", "out.jsonl", *BY_COLUMN)
    written = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert sorted(row["n"] for row in written) == [*TRAINING, 20, 22]
    assert all(row in chats for row in written)
    with pytest.raises(InputError, match="would lose 4 text"):
        simicl("order", "in.jsonl", "-o", "out.jsonl", "--as", "messages")


@pytest.mark.parametrize(
    ("ending", "shape"), [(".jsonl", dict), (".parquet", dict), (".json", inline)]
)
def test_a_caption_that_the_plan_lacks_leaves_its_list(simicl, ending, shape):
    write(f"in{ending}", [shape(row) | {"caption": ["", row["caption"]]} for row in rows()])
    simicl("order", f"in{ending}", "-o", f"out{ending}", *BY_COLUMN, "--skip-broken")
    assert sorted(load(f"out{ending}")["caption"]) == sorted([f'Né, "{n}"'] for n in TRAINING)


def test_a_revised_json_list_with_pictures_loads_as_before(simicl):
    write("in.json", list(map(inline, rows())))
    document = read_own_data(Path("in.json"), Path(), Hints()).document
    document.write(Path("same.json"), queue_of({}))
    assert Path("same.json").read_bytes() == Path("in.json").read_bytes()
    document.write(Path("out.json"), queue_of({0: (), 1: ["Ä", "B"], 13: ()}))
    before, after = load("in.json"), load("out.json")
    assert after.features == before.features
    assert after.to_list() == [before[1] | {"caption": c} for c in "ÄB"] + before.to_list()[2:13]


def test_an_earlier_run_s_phases_never_stay_beside_new_ones(simicl):
    write("in.csv", rows())
    for output in ("p.csv", "folder"):
        command = ["order", "in.csv", "-o", output, "--phases", *BY_COLUMN]
        simicl(*command)
        simicl(*command)
        with pytest.raises(InputError, match=r"earlier run(?s:.*)phase3.csv"):
            simicl(*command, "--buckets", 2)
    assert len(load("p-phase1.csv")) == 4


def test_skip_broken_leaves_out_broken_photos_and_rows_without_a_score(simicl):
    write("in.csv", [row | {"hard": None} if row["n"] == 1 else row for row in rows()])
    Path("images/photo02.jpg").write_text("broken")
    with pytest.raises(InputError, match=r"no score(?s:.*)line 3(?s:.*)--skip-broken"):
        simicl("order", "in.csv", "-o", "out.csv", *BY_COLUMN)
    simicl("order", "in.csv", "-o", "out.csv", *BY_COLUMN, "--skip-broken")
    assert sorted(load("out.csv")["n"]) == [0, *TRAINING[3:]]


@pytest.mark.parametrize("known", [0, 7])
def test_any_chat_follows_its_score(simicl, known):
    chats = list(map(as_chat, rows()))
    for chat in chats[known:]:
        chat["messages"][0]["content"] = "<image>Which breed is it?"
    write("in.jsonl", chats)
    Path("images/photo13.jpg").write_text("broken")
    Path("images/photo12.jpg").unlink()
    Path("images/photo11.jpg").write_bytes(Path("images/photo04.jpg").read_bytes())
    said = simicl("order", "in.jsonl", "-o", "out.jsonl", *BY_COLUMN, "--skip-broken").stdout
    order = list(load("out.jsonl")["n"])
    assert [sorted(order[at : at + 3]) for at in (0, 3, 6)] == [[8, 9, 10], [5, 6, 7], [0, 1, 2]]
    assert len(order) == 9 and "copies of those:\n  images/photo11.jpg" in said


@pytest.mark.parametrize(
    ("texts", "scores"),
    [
        (["0,5", "1,250", "2", "-,5", "0.75", "1,5E-02"], [0.5, 1.25, 2, -0.5, 0.75, 0.015]),
        (["1,250", "12,500"], [1.25, 12.5]),
        (["950", "1,250"], None),
        (["0,5", "1.250"], None),
    ],
)
def test_a_comma_is_a_decimal_one_unless_it_may_part_thousands(texts, scores):
    cells = pd.DataFrame({"origin": "line 2", "text": texts})
    if scores:
        assert column_scores("q", cells).tolist() == scores
    else:
        with pytest.raises(InputError, match=r"thousands(?s:.*)line 2: '1.250'"):
            column_scores("q", cells)


def test_a_wrong_ending_is_refused_before_the_file_is_read(simicl):
    Path("in.csv").write_bytes(b"\xff")
    with pytest.raises(InputError, match=r"must end in \.csv"):
        simicl("order", "in.csv", "-o", "out.txt")


@pytest.mark.parametrize("prompt", ["Hi", "<image>Hi"])
def test_the_entry_for_llama_factory_names_turns_with_one_tag(simicl, prompt):
    write("in.csv", rows())
    words = ["-o", "out.jsonl", *BY_COLUMN, "--as", "messages", "--prompt", prompt]
    entry = json.loads(simicl("order", "in.csv", *words).stdout.splitlines()[-1])
    chat = load(entry["file_name"])[0]
    question, answer = chat[entry["columns"]["messages"]]
    assert question["content"] == "<image>Hi" and answer == chat["messages"][1]
    assert chat["messages"][0]["content"] == prompt


def test_a_workbook_of_views_is_ordered_and_cleaned_into_csv(simicl, tiny_siglip):
    views = [row | {"image": str([row["image"], "images/photo19.jpg"])} for row in rows()[:3]]
    pd.DataFrame(views + rows()[3:]).to_excel("in.xlsx", index=False)
    simicl("order", "in.xlsx", "-o", "out.csv", *BY_COLUMN)
    assert sorted(load("out.csv")["n"]) == TRAINING
    with pytest.raises(InputError, match="not written back"):
        simicl("clean", "in.xlsx", "-o", "out.xlsx", "--model", tiny_siglip)
    simicl("clean", "in.xlsx", "-o", "clean.csv", "--model", tiny_siglip)
    kept, before = pd.read_csv("clean.csv"), pd.read_excel("in.xlsx")
    assert len(kept) and kept.equals(before[before["n"].isin(kept["n"])].reset_index(drop=True))


def test_filter_leaves_out_what_clean_drops(simicl, add_rows, tiny_siglip):
    add_rows("photo00.jpg,IMG_0042.jpg")
    said = simicl(
        "order", "captions.csv", "-o", "out.csv", "--method", "filter", "--model", tiny_siglip
    )
    captions = list(load("out.csv")["caption"])
    assert "IMG_0042.jpg" not in captions and f"Left out {61 - len(captions)} pair" in said.stdout


def test_pictures_in_a_json_list_are_unpacked_for_messages(simicl):
    write("in.json", list(map(inline, rows())))
    simicl("order", "in.json", "-o", "out.jsonl", *BY_COLUMN, "--as", "messages", "--prompt", "Hi")
    for chat in load("out.jsonl"):
        question, answer = (turn["content"] for turn in chat["messages"])
        photo = Path(f"images/photo{int(answer[5:-1]):02}.jpg")
        assert question == "Hi" and Path(chat["images"][0]).read_bytes() == photo.read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in.csv -o in.csv", "an input"),
        ("in.csv -o out.jsonl", "must end in .csv"),
        ("in.csv -o out.csv --method mine", "no method 'mine'"),
        ("in.csv -o out.csv --method column:absent", "Its others: hard, n"),
        ("in.csv -o out.csv --method bootstrap", "needs a trained model"),
        ("Flickr8k.token.txt -o out.txt", "add --as messages"),
        ("-o out.csv", "Name the caption file"),
    ],
)
def test_misuse_is_named(simicl, words, message):
    write("in.csv", rows())
    with pytest.raises(InputError, match=message):
        simicl("order", *words.split())


def write_runs():
    """`simi` always names the colour, and `plain` seldom."""
    colours = ["red", "green", "blue", "yellow"] * 5
    true = [{"image": f"{n}.jpg", "caption": f"a {c} box {n}"} for n, c in enumerate(colours)]
    write("test.csv", [row | {"kind": c} for row, c in zip(true, colours, strict=True)])
    for name, wrong in (("plain0", 18), ("plain1", 19), ("simi0", 0), ("simi1", 1)):
        said = [row | {"caption": "<b>a</b>"} for row in true[:wrong]] + true[wrong:]
        write(f"{name}.json", said[::-1] if name == "simi1" else said)


def test_the_documented_commands_run(simicl, tiny_siglip):
    Path("photos").symlink_to("images")
    write_runs()
    commands = re.findall(r"^simicl (.*)", DOCS.read_text(encoding="utf-8"), re.MULTILINE)
    for words in map(shlex.split, commands):
        result = simicl(*words, *(["--model", tiny_siglip] if words[0] == "order" else []))
        assert result.exit_code == 0
    simicl("score", "captions.csv", "--model", tiny_siglip)
    scores = pd.read_parquet("scores.parquet")
    scores["image"] = scores["image"].str.removeprefix("images/")
    scores = scores.merge(pd.read_csv("ordered.csv").reset_index())
    buckets = scores.groupby(scores["index"] // 20)["difficulty"]
    assert len(scores) == 60 and (buckets.max()[:-1].to_numpy() <= buckets.min()[1:]).all()
    assert len(load("ordered.jsonl")) == 20 + 40 + 60
    page = Path("verdict.html").read_text()
    assert "simi is better than plain" in result.stdout and "simi is better than plain" in page
    assert "&lt;b&gt;a" in page


def test_a_comparison_is_paired_and_honest_about_seeds(simicl):
    write_runs()

    def compare(runs):
        return simicl("compare", "--references", "test.csv", "--json", *runs.split()).stdout

    found = json.loads(compare("a=simi0.json vanilla=plain0.json"))
    gap = found["scores"]["a"]["CIDEr"] - found["scores"]["vanilla"]["CIDEr"]
    verdict = {"difference": pytest.approx(gap, abs=0.02), "verdict": "cannot tell"}
    assert found["verdicts"] == {"a": {"vs_vanilla": verdict | {"short_of": "seeds"}}}
    found = json.loads(compare("b=plain0.json a=simi0.json a=simi1.json --metric ROUGE-L"))
    verdict, scores = found["verdicts"]["a"]["vs_b"], found["scores"]
    gap = scores["a"]["ROUGE-L"] - scores["b"]["ROUGE-L"]
    assert verdict["difference"] == pytest.approx(gap, abs=0.02) and "low" in verdict
    by_kind = json.loads(compare("a=simi0.json b=plain0.json --by kind --metric ROUGE-L"))["by"]
    plain = {kind: own["scores"]["b"] for kind, own in by_kind.items()}
    assert plain["red"] == plain["green"] < plain["blue"] == plain["yellow"]  # its two right ones
    write("few.json", json.loads(Path("simi0.json").read_text())[:9])
    for runs, message in {
        "a=simi0.json a=simi1.json b=plain0.json b=plain1.json b=few.json": "a has 2, b has 3",
        "a=simi0.json b=plain0.json --by colour": "has no column 'colour'",
        "a=simi0.json b=plain0.json --metric cider": "no metric 'cider'",
        "a=simi0.json a=simi0.json b=plain0.json b=plain1.json": "very same captions",
        "a=simi0.json b=few.json --only-predicted": "different photos",
        "simi0.json b=plain0.json": "not NAME=PREDICTIONS",
    }.items():
        with pytest.raises(InputError, match=message):
            compare(runs)
