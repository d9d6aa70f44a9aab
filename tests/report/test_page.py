import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pipeline.core.methods import METHODS
from pipeline.report.comparison import Comparison, Run
from pipeline.report.page import Conclusions, Results, write_report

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
    results = Results(
        comparison,
        {"nocaps/in-domain": comparison},
        {name: METHODS[name] for name in methods},
        dict.fromkeys(methods, pairs),
        dict.fromkeys(methods, pairs[:20]),
        {image: [HOSTILE] for image in images},
        None,
        Conclusions(["simi is better", "The 95%"], [{"method": "simi", "steps": "7"}], []),
        {"training": found, "references": found.assign(split="test")},
    )
    write_report(folder / "index.html", "mine", results, folder, [HOSTILE])
    return folder / "index.html"


def test_the_page_is_small_and_refers_to_nothing_outside(page):
    assert page.stat().st_size < 5_000_000
    sources = re.findall(r'<\w+[^>]* (?:src|href)="([^"]{0,11})', page.read_text(encoding="utf-8"))
    assert sources == ["data:image/"] * (2 + 4 * 12 + 8)


def test_chromium_draws_it_with_captions_as_text(page, browser, tmp_path):
    browser.get(page.as_uri())
    browser.set_window_size(1200, 2400)
    browser.save_screenshot(tmp_path / "page.png")
    document = browser.page_source

    assert "<title>simicl: mine</title>" in document and "<script" not in document
    assert "&lt;img src=x&gt; $\\oops$ &amp; 犬 {{ 7*7 }}" in document
    for heading in (
        "simi is better",
        "Validation curves",
        "Pairs by simi",
        "Probably wrong",
        "1000 of the 100000 validation and test captions are in doubt",
        "Tested on nocaps",
    ):
        assert heading in document
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    assert (pixels == (0x7A, 0x9C, 0xC6)).all(2).sum() > 5000, "the histograms' bars"
