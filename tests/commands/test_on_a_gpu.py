"""Every command that computes gives the CPU's answer on a GPU."""

import json
from pathlib import Path

import pandas as pd
import pytest

from simicl.core.hardware import best_device

pytestmark = [pytest.mark.gpu, pytest.mark.slow, pytest.mark.usefixtures("in_fp32")]
PAIRS = ["few.csv", "--images", "images"]


@pytest.fixture
def on_both(simicl, monkeypatch, tmp_path):
    """What `read` makes of a command's result, on the GPU and on the CPU. Each has its store."""
    rows = pd.read_csv("captions.csv").iloc[:18:3]
    pd.concat([rows, rows[:1].assign(caption="IMG_2041.jpg")]).to_csv("few.csv", index=False)

    def run(read, *words):
        results = []
        for device in ("", "cpu"):
            monkeypatch.setenv("SIMICL_DEVICE", device)
            monkeypatch.setenv("SIMICL_CACHE", str(tmp_path / f"store-{device}"))
            best_device.cache_clear()
            result = simicl(*words)
            assert result.exit_code == 0 and result.stderr.count("Computing on") == 1
            assert ("Computing on the CPU" in result.stderr) == (device == "cpu")
            results.append(read(result))
        return results

    yield run
    best_device.cache_clear()


def assert_alike(tables):
    pd.testing.assert_frame_equal(*tables, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(
    ("method", "model"),
    [("simi", "tiny_clip"), ("simi-clip", "tiny_open_clip"), ("simi-vilt-cc", "tiny_vilt")],
)
def test_score(on_both, request, method, model):
    words = ["score", *PAIRS, "--method", method, "--model", request.getfixturevalue(model)]
    assert_alike(on_both(lambda _: pd.read_parquet("scores.parquet")[["row", "score"]], *words))


def test_a_chat_model_judges(on_both, tiny_chat_model):
    Path("few.csv").write_text("image,caption\nphoto00.jpg,Red.\nphoto01.jpg,Green.\n")
    words = ["score", *PAIRS, "--method", "simi-vlm", "--model", tiny_chat_model("qwen2_5_vl")]
    assert_alike(on_both(lambda _: pd.read_parquet("scores.parquet")[["row", "score"]], *words))


def test_clean_with_a_second_opinion_and_suggestions(on_both, tiny_siglip, tiny_vlm):
    def read(_):
        page = Path("r.html").read_text().partition('"application/json">')[2]
        written = [pair["written"] for pair in json.loads(page.partition("</script>")[0])["pairs"]]
        return pd.read_parquet("found.parquet"), written

    words = ["clean", *PAIRS, "-o", "clean.csv", "--findings", "found.parquet"]
    words += ["--model", tiny_siglip, "--thorough", "--vlm", tiny_vlm]
    words += ["--review", "r.html", "--suggest", "--captioner", tiny_vlm]
    findings, (written, expected) = zip(*on_both(read, *words), strict=True)
    assert_alike(findings)
    assert written == expected and any(written)


def test_caption(on_both, tiny_vlm):
    words = ["caption", "images/photo00.jpg", "images/photo01.jpg", "--model", tiny_vlm]
    written, expected = on_both(lambda result: result.stdout, *words, "--beam", 2)
    assert written == expected


def test_search(on_both, tiny_siglip):
    def read(result):
        return pd.DataFrame(json.loads(result.stdout)["matches"])

    assert_alike(
        on_both(read, "search", "red", "--images", "images", "--model", tiny_siglip, "--json")
    )


def test_order(on_both, tiny_siglip):
    words = ["order", *PAIRS, "-o", "ordered.csv", "--model", tiny_siglip]
    ordered, expected = on_both(lambda _: Path("ordered.csv").read_text(), *words)
    assert ordered == expected
