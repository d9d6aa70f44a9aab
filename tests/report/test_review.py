import pandas as pd
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from pipeline.curation import reasons
from pipeline.curation.decisions import read_decisions
from pipeline.curation.findings import typed
from pipeline.report import review

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\"> a red {{ 7*7 }} 犬"
NAMES = ["a.png", "=it's <b>.png", "__proto__"]


def findings(tmp_path, more=0):
    for name in NAMES:
        Image.new("RGB", (90, 60), "red").save(tmp_path / name, "PNG")
    rows = [
        (NAMES[0], "Fine", 0.0, *reasons.FINE, [], None, None),
        (NAMES[0], "A copy", 0.2, *reasons.COPY, [], NAMES[2], None),
        (NAMES[1], HOSTILE, 0.9, *reasons.DETAIL, ["red", "img", "src"], None, None),
        (NAMES[2], "Shifted", 0.8, *reasons.SHIFTED, [], None, NAMES[0]),
        ("absent.png", "Gone", 1.0, *reasons.MISSING, [], None, None),
        *[(NAMES[0], "Weak", 0.1, *reasons.WEAK, [], None, None)] * more,
    ]
    columns = ["image", "caption", "doubt", "action", "reason", "words", "duplicate_of", "moved_to"]
    return typed(pd.DataFrame(rows, columns=columns).reset_index(names="row"))


@pytest.fixture
def page(browser, tmp_path):
    class Page:
        def open(self, table, decisions=None, suggest=None):
            path = tmp_path / "r.html"
            review.write_review(path, "<i>mine", table, decisions or {}, tmp_path, suggest)
            browser.get((tmp_path / "r.html").as_uri())

        def all(self, selector):
            return browser.find_elements("css selector", selector)

        def outcomes(self):
            cards = self.all("article")
            return {
                int(c.get_attribute("data-row")): c.get_attribute("data-outcome") for c in cards
            }

        def press(self, *keys):
            ActionChains(browser).send_keys(*keys).perform()

    return Page()


def test_it_shows_the_worst_first_with_photos_marks_and_text_as_text(page, browser, tmp_path):
    page.open(findings(tmp_path))
    assert page.outcomes() == {4: "drop", 2: "review", 3: "move", 1: "review"}
    assert list(page.outcomes()) == [4, 2, 3, 1]
    assert browser.title == "Review of <i>mine" and page.all(".caption")[1].text == HOSTILE
    assert [mark.text for mark in page.all("mark.first")] == ["red"] and len(page.all("mark")) == 2
    assert [image.get_property("naturalWidth") for image in page.all("img")] == [90] * 5
    Select(page.all("#reason")[0]).select_by_value(reasons.SHIFTED.text)
    assert list(page.outcomes()) == [3] and len(page.all("img")) == 2


def test_decisions_by_key_and_mouse_survive_a_reload_and_download(page, browser, tmp_path):
    page.open(table := findings(tmp_path))
    page.press("k", "d", "d", "u", "u", "e")
    page.all("textarea")[0].clear()
    page.all("textarea")[0].send_keys('=A "kind" dog;=1, wet', Keys.ENTER)
    page.press("m")
    page.all("[data-row='1'] .drop")[0].click()
    expected = {4: "keep", 2: "keep", 3: "move", 1: "drop"}
    assert page.outcomes() == expected
    browser.refresh()
    assert page.outcomes() == expected and "4 decided" in page.all("#progress")[0].text

    page.all("#download")[0].click()
    WebDriverWait(browser, 60).until(lambda _: (tmp_path / "decisions.csv").exists())
    decisions = read_decisions(tmp_path / "decisions.csv", table).by_row
    assert decisions == {
        1: ("drop", ""),
        2: ("keep", '=A "kind" dog;=1, wet'),
        3: ("move", ""),
        4: ("keep", ""),
    }

    page.open(other := table.assign(caption="Another file"))
    assert "0 decided" in page.all("#progress")[0].text
    page.open(other, {0: ("drop", "")})
    assert page.outcomes()[0] == "drop"


def test_thousands_are_paged_and_those_left_out_are_counted(page, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "MOST_PAIRS", 5000)
    page.open(findings(tmp_path, more=5006))
    assert "leaves out the 10 least doubted of 5010" in page.all(".note")[0].text
    assert len(page.all("article")) == 50
    page.all("#next")[0].click()
    page.press(Keys.ARROW_UP)
    assert page.all("#page")[0].text == "1 to 50 of 5000"


def test_a_suggestion_is_marked_and_used_only_by_a_decision(page, browser, tmp_path):
    page.open(table := findings(tmp_path), suggest=lambda names: {n: f"<b>Of {n}" for n in names})
    assert page.all(".suggestion")[0].text.startswith(
        f"Model-written, and may be wrong: <b>Of {NAMES[1]}"
    )
    assert len(page.all(".suggestion")) == 3 and "0 decided" in page.all("#progress")[0].text
    page.press("s", Keys.ARROW_DOWN, "s")  # the first has no photo
    page.all("[data-row='1'] .suggest")[0].click()
    assert "with the model's caption" in page.all("[data-row='1']")[0].text
    page.all("#download")[0].click()
    WebDriverWait(browser, 60).until(lambda _: (tmp_path / "decisions.csv").exists())
    expected = {1: ("keep", f"<b>Of {NAMES[0]}"), 2: ("keep", f"<b>Of {NAMES[1]}")}
    assert read_decisions(tmp_path / "decisions.csv", table).by_row == expected
