import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import rcParams
from PIL import Image

from simicl.core.methods import METHODS
from simicl.report.comparison import Comparison, Run
from simicl.report.figures import WIDTH
from simicl.report.gallery import gallery
from simicl.report.page import Evidence, write_report
from simicl.report.sections import Summary, warnings
from simicl.report.verdicts import Standings
from simicl.study.verdict import Verdict

HOSTILE = "<script>document.title='ran'</script><img src=x> $\\oops$ & 犬 {{ 7*7 }}"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """For 100,000 pairs with long captions, and photos of noise, which JPEG cannot shrink."""
    folder, rng = tmp_path_factory.mktemp("page"), np.random.default_rng(0)
    images = [f"it's {number} & <more>.png" for number in range(20)]
    for image in images:
        Image.fromarray(rng.integers(0, 256, (220, 220, 3), np.uint8)).save(folder / image)
    scores = np.concatenate([rng.normal(size=99_000), rng.normal(-9, size=1000)])
    pairs = pd.DataFrame({"image": images * 5000, "caption": HOSTILE + " long" * 100})
    pairs = pairs.assign(score=scores, difficulty=-scores, bucket=1 + (scores < 0))
    found = pairs.assign(action=np.where(scores < -5, "drop", "keep"), reason="Why", doubt=-scores)
    found = found.assign(row=found.index)
    steps = np.arange(1, 2000)
    curve = pd.DataFrame({"step": steps, "seconds": steps, "CIDEr": np.log(steps), "loss": 1.0})
    curve = curve.assign(merged=steps == 99, phase=2, phases=2)
    methods = ["vanilla", "addup", "simi"]
    comparison = Comparison([Run(m, s, {"CIDEr": 70.0}, curve) for m in methods for s in (0, 1)])
    summary = Summary("simi wins.", [comparison.scores_section(), *warnings([HOSTILE])])
    results = Evidence(
        comparison,
        Standings([Verdict("simi", "vanilla", 0, 2)], ["vanilla"]),
        {name: METHODS[name] for name in methods},
        dict.fromkeys(methods, pairs),
        dict.fromkeys(methods, dict.fromkeys(images, HOSTILE)),
        {image: [HOSTILE] for image in images},
        {},
        {"training": found, "references": found.assign(split="test")},
        "simicl clean",
    )
    write_report(folder / "index.html", "mine", summary, results, folder)
    return folder / "index.html"


def test_the_page_is_small_and_refers_to_nothing_outside(page):
    assert page.stat().st_size < 5_000_000
    sources = re.findall(r'<\w+[^>]* (?:src|href)="([^"]{0,11})', page.read_text(encoding="utf-8"))
    assert sources == ["data:image/"] * (1 + 2 * 3 + 2 + 4 * 12 + 8)


def test_chromium_draws_it_with_captions_as_text(page, browser, tmp_path):
    browser.get(page.as_uri())
    browser.set_window_size(1200, 2400)
    browser.save_screenshot(tmp_path / "page.png")
    document = browser.page_source

    assert "<title>simicl: mine</title>" in document and "<script" not in document
    assert "&lt;img src=x&gt; $\\oops$ &amp; 犬 {{ 7*7 }}" in document
    for heading in (
        "Validation curves",
        "Pairs by simi",
        "Probably wrong",
        "1000 of the 100000 validation and test captions are in doubt",
    ):
        assert heading in document
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    assert (pixels == (0x7A, 0x9C, 0xC6)).all(2).sum() > 5000, "the histograms' bars"


def test_on_a_phone_the_answer_comes_first_and_no_chart_is_shrunk_or_cut(page, browser):
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        browser.get(page.as_uri())
        first, width, chart = browser.execute_script(
            "return [document.querySelector('h1 + *').textContent,"
            " document.documentElement.scrollWidth, document.querySelector('.charts img').width]"
        )
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert (first, width) == ("simi wins.", 390)
    assert rcParams["font.size"] / 72 * chart / WIDTH >= 12, "the pixels of a label's height"


def test_the_hardest_are_the_hardest_with_their_doubts(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    rank = np.arange(40)
    scores = pd.DataFrame({"image": "a.png", "caption": "new", "score": -rank, "difficulty": rank})
    found = scores.assign(caption="old", doubt=rank / 40, reason="Why")
    found["action"] = np.where(rank >= 25, "drop", "keep")
    hardest, easiest, others = gallery("simi", scores, found, tmp_path)["rows"].values()
    assert [pair["doubt"] for pair in hardest] == [n / 40 for n in range(39, 27, -1)]
    assert [pair["difficulty"] for pair in others] == [27, 26, 25]
    assert (easiest[0]["difficulty"], easiest[0]["caption"]) == (0, "old")
