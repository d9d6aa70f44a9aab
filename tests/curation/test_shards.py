import bz2
import json
import lzma
import shutil
import tarfile
from pathlib import Path

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image

from benchmarks.shard_data import write_members, write_shards
from simicl.core.errors import InputError
from simicl.core.params import read_params
from simicl.core.store_folder import entries, store_root
from simicl.curation import reasons
from simicl.formats import shard_survey
from simicl.formats.own_data import read_own_data
from simicl.formats.predictions import read_matched
from simicl.formats.records import Hints, queue_of
from simicl.formats.shards import own_folder
from simicl.pairs.photos import located
from simicl.pairs.source import Source, prepare_pairs
from simicl.workspace.schema import Params

from .commands import simicl

KINDS = ["tar", "tar.gz", "parquet"]


def read(source, **hints):
    return read_own_data(Path(source), own_folder(Path(source)), Hints(**hints))


def pairs_in(source):
    folder = own_folder(Path(source))
    return [(located(folder / pair.image), pair.caption) for pair in read(source).usable.pairs]


def findings_of(source, output, *more):
    simicl("clean", source, "-o", output, "--findings", "findings.parquet", *more)
    return pd.read_parquet("findings.parquet")


@pytest.fixture
def messy(numbered):
    """A wrong caption, a run that has slipped over a shard's edge, a repeat, junk and damage."""
    images, captions = numbered
    captions[5], captions[50], captions[52] = "Such a thing 50", "IMG_2041.jpg", ""
    captions[18:25] = captions[19:26]
    shutil.copy(images[2], images[40])
    captions[40] = captions[2]
    Path(images[55]).write_bytes(b"<html>Not found</html>")
    table = pd.DataFrame({"image": images, "caption": captions, "id": range(60)})
    table.to_csv("pairs.csv", index=False)
    return [(Path(image).read_bytes(), text) for image, text in zip(images, captions, strict=True)]


@pytest.mark.parametrize("kind", KINDS)
def test_findings_and_output_are_those_of_a_csv_however_it_is_sharded(messy, kind):
    expected = findings_of("pairs.csv", "clean.csv")
    found_kinds = {
        reasons.MISMATCH,
        reasons.SHIFTED,
        reasons.SIMILAR,  # since the two have their own ids
        reasons.BROKEN,
        reasons.EMPTY,
    }
    assert {reason.text for reason in found_kinds} <= set(expected["reason"])
    for size in (7, 60):
        shards = write_shards(Path(f"in{size}"), messy, size, kind)
        found = findings_of(f"in{size}", f"out{size}")
        row_of = dict(zip(found["image"], expected["image"], strict=True))
        for column in ("image", "duplicate_of", "moved_to"):
            found[column] = found[column].map(row_of).astype("str")
        pd.testing.assert_frame_equal(found, expected)
        assert sorted(path.name for path in Path(f"out{size}").iterdir()) == [
            s.name for s in shards
        ]
        kept = pd.read_csv("clean.csv").drop(columns="id").itertuples(index=False)
        assert pairs_in(f"out{size}") == [(Path(image).read_bytes(), text) for image, text in kept]
    assert not list(store_root().glob("*/photos"))


def test_the_libraries_load_what_is_written(messy, tmp_path):
    write_shards(Path("tars"), messy, 25)
    write_shards(Path("tables"), messy, 5, "parquet")
    Path("decisions.csv").write_text(  # which leaves one shard empty
        "row,image,action\n" + "".join(f"{n},00000.parquet/image/{n},drop\n" for n in range(5))
    )
    simicl("clean", "tars/{00000..00002}.tar", "-o", "clean-tars")
    simicl("clean", "tables", "-o", "clean-tables", "--decisions", "decisions.csv")

    samples = list(webdataset.WebDataset("clean-tars/{00000..00002}.tar", shardshuffle=False))
    assert [(own["jpg"], own["txt"].decode()) for own in samples] == pairs_in("clean-tars")
    assert all(json.loads(own["json"])["caption"] == own["txt"].decode() for own in samples)
    loaded = datasets.Dataset.from_parquet("clean-tables/*.parquet", cache_dir=tmp_path / "hf")
    assert list(loaded["text"]) == [own["txt"].decode() for own in samples[5:]]
    assert isinstance(loaded[0]["image"], Image.Image) and loaded[0]["id"] == 6


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_shard_is_named_and_nothing_is_written(messy, kind):
    shards = write_shards(Path("in"), messy, 15, kind)
    shards[1].write_bytes(shards[1].read_bytes()[: shards[1].stat().st_size // 2])
    shards[2].unlink()
    pattern = f"in/{{00000..00003}}.{kind}"
    document = read(pattern).document
    with pytest.raises(InputError, match=rf"(?s){shards[1].name}.*{shards[2].name}"):
        document.write(Path("out"), queue_of({}))
    assert not Path("out").exists()
    captions = [record.caption for record in document.records]
    assert captions == [text for _, text in [*messy[: len(captions) - 15], *messy[45:]]]
    assert (30 < len(captions) < 45) == (kind != "parquet")
    checked = simicl("check", pattern)
    assert checked.exit_code == 1 and "Error: 2 damaged shard(s)" in checked.stdout


def test_a_tar_that_is_cut_anywhere_is_damaged_and_gives_only_whole_samples(messy):
    (shard,) = write_shards(Path("in"), messy[:3], 3)
    with tarfile.open(shard) as tar:
        members = tar.getmembers()
    whole = shard.read_bytes()
    for end in (members[6].offset + 512, members[7].offset, members[8].offset + 9, tar.offset):
        shard.write_bytes(whole[:end])
        found = shard_survey.survey(shard, Hints())
        assert found.damage and [r.caption for r in found.records] == [c for _, c in messy[:2]]
    shard.write_bytes(whole[: members[4].offset] + bytes(1024) + whole[members[4].offset + 1024 :])
    assert shard_survey.survey(shard, Hints()).damage


def test_a_finished_shard_is_not_read_again_unless_it_or_its_record_changed(messy, monkeypatch):
    shards, looked, check_photo = write_shards(Path("in"), messy, 20), [], shard_survey.check_photo
    monkeypatch.setattr(
        shard_survey, "check_photo", lambda *its: looked.append(0) or check_photo(*its)
    )
    before = read("in").records
    assert read("in").records == before and len(looked) == 60
    write_shards(Path("in"), messy[:20], 20)
    stored = shard_survey.survey_file(shards[2], Hints())
    content = bytearray(stored.read_bytes())
    content[len(content) // 2] ^= 1
    stored.write_bytes(content)
    assert read("in").records == before and len(looked) == 100
    assert sum(entry.size for entry in entries(store_root())) < 80 * 3000


def test_samples_as_other_tools_write_them(messy):
    picture = messy[0][0]
    members = [
        ("./._a.JPG", b"macOS's"),
        ("./a.mask.png", b"a mask"),
        ("./a.JPG", picture),
        ("./a.TXT", "\ufeffA caf\u00e9\n".encode()),
        ("sizes.json", b"[3]"),
        ("../b.png", messy[1][0]),
        ("../b.json", json.dumps({"captions": ["One", "Two\ud83d"]}).encode()),
        ("a.JPG", messy[2][0]),
        ("c.txt", b"No picture \xff"),
    ]
    write_members(Path("odd.tar"), members)
    data = read("odd.tar")
    assert pairs_in("odd.tar") == [
        (picture, "A caf\u00e9"),
        (messy[1][0], "One"),
        (messy[1][0], "Two?"),
    ]
    assert [len(places) for places in data.skippable.values()] == [1, 1]

    data.document.write(Path("new.tar"), queue_of({0: ["X", "Y"], 1: [], 3: ["Z"], 4: []}))
    expected = [(picture, "X"), (picture, "Y"), (messy[1][0], "Two?"), (messy[2][0], "Z")]
    assert pairs_in("new.tar") == expected
    with tarfile.open("new.tar") as tar:
        assert {"sizes.json", "./a.mask.png", "./a_1.mask.png"} <= set(tar.getnames())


def test_files_that_name_their_photos_are_read_as_before(messy):
    (table,) = write_shards(Path(), messy[:3], 3, "parquet")
    assert read(table).records[0].image == "00000.parquet/image/0"
    for number in range(3):
        Path(f"{number:09}.jpg").write_bytes(messy[number][0])
    assert read(table).records[0].image == "000000000.jpg"
    write_shards(Path("photos"), messy, 60)
    Path("photos/3.txt").write_text("Beside an archive")
    assert [record.image for record in read("photos").records] == ["3.png"]
    with pytest.raises(InputError, match="Leave out --images"):
        simicl("check", "photos/00000.tar", "--images", ".")


def test_split_shards_keep_their_splits_and_score_and_review_find_the_pictures(messy):
    for shard, split in zip(
        write_shards(Path("in"), messy[:54], 18, "parquet"),
        ("train", "validation", "test"),
        strict=True,
    ):
        shard.rename(f"in/{split}-00000-of-00001.parquet")
    assert "train 18, val 18, test 17" in simicl("check", "in").stdout
    simicl("score", "in", "--skip-broken", "--gallery", "gallery.html", "--keep", 0.5)
    assert len(read("scores.cleaned").records) == round(53 / 2)
    assert pd.read_parquet("scores.parquet").nlargest(1, "difficulty")["score"].item() < 0.2
    simicl("clean", "in", "-o", "out", "--review", "review.html")
    data = (
        Path("review.html")
        .read_text()
        .partition('"application/json">')[2]
        .partition("</script>")[0]
    )
    assert len(pictures := json.loads(data)["pictures"]) > 5 and all(own for _, own in pictures)


@pytest.mark.parametrize("layout", ["img2dataset_webdataset", "img2dataset_parquet", "hf_parquet"])
def test_real_shards_come_back_with_their_side_data(shared, tmp_path, layout):
    source, output = shared / "formats" / layout, tmp_path / "out"
    data = read(source)
    gone, edited = (pair.row for pair in data.usable.pairs[:2])
    data.document.write(output, queue_of({gone: [], edited: ["Edited"]}))
    (_, (picture, _), *rest) = pairs_in(source)
    assert len(rest) == 8 and pairs_in(output) == [(picture, "Edited"), *rest]
    files = [path.relative_to(source) for path in source.rglob("*.*")]
    assert sorted(path.relative_to(output) for path in output.rglob("*.*")) == sorted(files)
    for name in (name for name in files if name.suffix == ".parquet"):
        before, after = pq.read_table(source / name), pq.read_table(output / name)
        assert after.schema.equals(before.schema, check_metadata=True)
        assert len(after) == len(before) - 1 and after[2:].equals(before[3:])
        assert "Edited" in str(after[:2].to_pylist())
    for name in (name for name in files if name.suffix == ".json"):
        assert json.loads((output / name).read_text())["successes"] == 9


def test_a_gzipped_tar_stays_so_whatever_its_name(shared, tmp_path):
    data = read(source := shared / "formats/webdataset_gzipped/0.tar")
    data.document.write(tmp_path / "out", queue_of({0: []}))
    assert (tmp_path / "out/0.tar").read_bytes()[:2] == b"\x1f\x8b"
    assert pairs_in(tmp_path / "out") == pairs_in(source)[1:]


def test_a_study_and_evaluate_take_shards(messy, monkeypatch):
    write_shards(Path("in"), messy[:50], 20)
    own = [{"image_id": f"{n:09}", "caption": text} for n, (_, text) in enumerate(messy[:50])]
    Path("mine.json").write_text(json.dumps(own))
    matched = read_matched(Path("mine.json"), Path("in"), Hints(), only_predicted=False)
    assert {name: [text] for name, text in matched.captions.items()} == matched.references

    simicl("init", "study", "--captions", "in/{00000..00002}.tar")
    monkeypatch.chdir("study")
    source = Params.model_validate(read_params()).datasets["own"].read("own", Path())
    assert [file.name for file in source.existing_photos()] == [
        "00000.tar",
        "00001.tar",
        "00002.tar",
    ]
    source.save(Path("listed"))
    photos = prepare_pairs(Source.load(Path("listed"))).photos()
    assert [located(photo.path) for photo in photos] == [picture for picture, _ in messy[:50]]


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_a_tar_of_another_compression_is_read_too(messy, compress):
    (shard,) = write_shards(Path("in"), messy[:9], 9)
    expected = pairs_in("in")
    Path("other").mkdir()
    Path("other", shard.name).write_bytes(compress(shard.read_bytes()))
    assert pairs_in("other") == expected
