import pandas as pd
import pytest

from simicl.core.errors import InputError


@pytest.fixture
def score(simicl, tiny_siglip):
    return lambda *more: simicl(
        "score", "captions.csv", "--images", "images", "--model", tiny_siglip, *more
    )


def test_scores_the_worst_pairs_a_cleaned_file_and_a_gallery(score, simicl, flickr):
    result = score("-o", "out/scores.parquet", "--keep", 0.75, "--gallery", "g.html", "--worst", 2)
    scores = pd.read_parquet("out/scores.parquet")
    assert list(scores) == ["image", "caption", "score", "difficulty", "row"] and len(scores) == 60
    worst = scores.loc[scores["score"].idxmin()]
    assert f"pairs:\n{worst['score']:8.3f}  {worst['image']}: {worst['caption']}\n" in result.stdout

    simicl("check", "out/scores.cleaned.csv", "--images", "images", "-o", "kept.parquet")
    kept = pd.read_parquet("kept.parquet").drop(columns="row").merge(scores)
    assert sorted(kept["score"]) == sorted(scores["score"])[15:]
    assert worst["caption"] in (flickr / "g.html").read_text(encoding="utf-8")


def test_the_easiest_share_keeps_the_users_columns(score, flickr):
    given = pd.read_csv("captions.csv").assign(licence=[f"CC {n}" for n in range(60)])
    given.to_csv("captions.csv", index=False)
    score("--keep", 0.5)
    easiest = pd.read_parquet("scores.parquet").nsmallest(30, "difficulty")["row"]
    assert (flickr / "scores.cleaned.csv").read_text() == given.loc[sorted(easiest)].to_csv(
        index=False
    )


def test_missing_and_broken_photos_stop_it_together_unless_skipped(score, add_rows, flickr):
    (flickr / "images/photo05.jpg").write_text("broken")
    add_rows("absent.jpg,Gone")
    with pytest.raises(InputError, match=r"(?s)absent.jpg.*photo05.jpg.*--skip-broken"):
        score()
    result = score("--skip-broken")
    assert "Skipped 1 pair(s)" in result.stderr and "Skipped 3 pair(s)" in result.stderr
    assert len(pd.read_parquet("scores.parquet")) == 57


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--keep", 90], "such as 0.9, not 90"),
        (["--method", "bootstrap"], "methods that need no study: simi, simi-clip"),
        (["-o", "scores.csv"], "must end in .parquet"),
        (["--keep", 0.9, "--cleaned", "captions.csv"], "an input or another output"),
        (["--gallery", "images/../images/photo03.jpg"], "an input or another output"),
        (["--gallery", "scores.parquet"], "an input or another output"),
        (["--gallery", "captions.csv/page.html"], "page.html cannot be written"),
        (["--keep", 0.9, "--cleaned", "kept.jsonl"], "must end in .csv"),
    ],
)
def test_bad_options_stop_it_before_any_embedding(score, tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        score(*more)
    assert not (tmp_path / "store").exists()
