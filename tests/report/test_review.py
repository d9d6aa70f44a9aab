import json
import random

import pandas as pd
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from simicl.curation.decisions import Decision, read_decisions
from simicl.curation.findings import typed
from simicl.report import review

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\"> a red {{ 7*7 }} 犬"
NAMES = ["a.png", "=it's <b>.png", "__proto__"]
KEEP, DROP = Decision("keep"), Decision("drop")


def pair(image, caption, doubt, action, code, **more):
    own = {"image": image, "caption": caption, "doubt": doubt, "action": action, "code": code}
    return own | {"reason": code and f"some words for {code}"} | more


def findings(*more):
    """The page shows the rows 4, 2, 3 and 1, and then `more`."""
    rows = [
        pair(NAMES[0], "Fine", 0.15, "keep", ""),
        pair(NAMES[0], "A copy", 0.2, "review", "copy", duplicate_of=NAMES[2]),
        pair(NAMES[1], HOSTILE, 0.9, "review", "detail", words=["red", "img", "src"]),
        pair(NAMES[2], "Shifted", 0.8, "move", "shifted", moved_to=NAMES[0]),
        pair("absent.png", "Gone", 1.0, "drop", "missing"),
    ]
    return typed(pd.DataFrame([*rows, *more]).reset_index(names="row"))


def weak(count):
    return [pair(NAMES[0], f"Weak {number}", 0.1, "review", "weak") for number in range(count)]


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, table=None, decisions=None, **options):
        self.table, path = findings() if table is None else table, self.folder / "r.html"
        review.write_review(path, "<i>mine", self.table, decisions or {}, self.folder, **options)
        self.browser.get(path.as_uri())
        self.wait(lambda: self.one("#progress").text)

    def reload(self):
        self.browser.refresh()
        self.wait(lambda: self.one("#progress").text)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector, row=None):
        return self.all(selector if row is None else f"[data-row='{row}'] {selector}")[0]

    def outcomes(self):
        script = "return [...document.querySelectorAll('article')].map((a) => ({...a.dataset}))"
        return {int(own["row"]): own["outcome"] for own in self.browser.execute_script(script)}

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def press_with(self, *keys):
        """All but the last are held down."""
        chain = ActionChains(self.browser, 0)
        for key in keys[:-1]:
            chain.key_down(key)
        chain.send_keys(keys[-1])
        for key in keys[:-1]:
            chain.key_up(key)
        chain.perform()

    def new_tab(self):
        self.browser.switch_to.new_window("tab")
        self.browser.get((self.folder / "r.html").as_uri())
        self.wait(lambda: self.one("#progress").text)
        return self.browser.current_window_handle

    def texts(self):
        """For each row, the captions that its card shows or offers."""
        script = """return [...document.querySelectorAll('article')].map((card) => [
            card.dataset.row,
            [...card.querySelectorAll('.caption, textarea, .earlier bdi')]
                .map((own) => own.value ?? own.textContent).join(' ')])"""
        return {int(row): text for row, text in self.browser.execute_script(script)}

    def wait(self, condition):
        WebDriverWait(self.browser, 60, 0.02).until(lambda _: condition())

    def downloaded(self):
        (file := self.folder / "decisions.csv").unlink(missing_ok=True)
        self.one("#download").click()
        self.wait(lambda: file.exists() and file.stat().st_size)
        return read_decisions(file, self.table).by_row


@pytest.fixture
def page(browser, tmp_path, monkeypatch):
    # Each test's pages get storage of their own.
    digest = review.text_digest
    monkeypatch.setattr(review, "text_digest", lambda text: digest(f"{tmp_path}{text}"))
    for name in NAMES:
        Image.new("RGB", (90, 60), "red").save(tmp_path / name, "PNG")
    first = browser.current_window_handle
    yield Page(browser, tmp_path)
    for handle in set(browser.window_handles) - {first}:
        browser.switch_to.window(handle)
        browser.close()
    browser.switch_to.window(first)


def test_it_shows_the_worst_first_with_photos_marks_and_text_as_text(page, browser):
    page.open()
    assert list(page.outcomes().items()) == [(4, "drop"), (2, "review"), (3, "move"), (1, "review")]
    assert browser.title == "Review of <i>mine" and page.one(".caption", 2).text == HOSTILE
    assert [mark.text for mark in page.all("mark.first")] == ["red"] and len(page.all("mark")) == 2
    assert [image.get_property("naturalWidth") for image in page.all("img")] == [90] * 5
    Select(page.one("#reason")).select_by_value("shifted")
    assert list(page.outcomes()) == [3] and len(page.all("img")) == 2


def test_decisions_by_key_and_mouse_survive_a_reload_and_download(page, browser):
    page.open()
    page.press("k", "d", "d", "u", "u", "e")
    page.one("textarea").clear()
    page.one("textarea").send_keys('=A "kind" dog;=1,', Keys.SHIFT, Keys.ENTER, Keys.NULL, "wet")
    page.press(Keys.ENTER, "m")
    page.one(".drop", 1).click()
    page.reload()
    edited, moved = Decision("keep", '=A "kind" dog;=1,\nwet'), Decision("move", "", NAMES[0])
    assert page.downloaded() == {1: DROP, 2: edited, 3: moved, 4: KEEP}
    page.open(findings().assign(caption="Another file"))
    assert "0 decided" in page.one("#progress").text


def test_no_reload_forgets_a_decision(page):
    page.open(findings(*weak(12)))
    for count in range(1, 13):
        page.press("d")
        page.reload()
        assert f" {count} decided" in page.one("#progress").text


def test_typing_goes_on_after_a_click_a_selection_or_a_reload(page, browser):
    page.open()
    page.one(".edit", 1).click()
    page.press(" of a")
    page.one("img", 1).click()
    page.press(" d")
    page.press("og")
    page.reload()
    drag = ActionChains(browser, 0).click_and_hold(page.one("textarea"))
    drag.move_to_element(page.one(".state", 1)).release().perform()
    page.press(Keys.END, " and kid")
    assert page.downloaded() == {1: Decision("keep", "A copy of a dog and kid")}
    page.press("e", "s", Keys.ESCAPE)
    assert page.one(".caption", 1).text == "A copy of a dog and kid"


def test_an_edit_keeps_a_move_and_outlasts_a_drop(page):
    page.open()
    page.one(".edit", 3).click()
    page.press("!", Keys.ENTER)
    assert page.downloaded() == {3: Decision("move", "Shifted!", NAMES[0])}
    page.one(".drop", 3).click()
    page.open(decisions=page.downloaded())
    page.one(".keep", 3).click()
    assert page.downloaded() == {3: Decision("keep", "Shifted!")}


def test_a_key_never_decides_on_a_pair_that_is_off_the_screen(page, browser):
    page.open(findings(*weak(60)))
    browser.execute_script("scrollTo(0, 6000)")
    page.press("d")
    assert "0 decided" in page.one("#progress").text
    row = int(page.one(".current").get_attribute("data-row"))
    page.reload()
    box = browser.execute_script(
        "return arguments[0].getBoundingClientRect()", page.one(".current")
    )
    assert row > 15 and 0 < box["top"] < box["bottom"] <= browser.execute_script(
        "return innerHeight"
    )
    page.press("d")
    assert page.downloaded() == {row: DROP}


def test_an_older_tab_keeps_and_shows_a_newer_tabs_decisions(page, browser):
    page.open()
    older = browser.current_window_handle
    browser.switch_to.new_window("tab")
    page.open()
    page.one(".drop", 2).click()
    browser.close()
    browser.switch_to.window(older)
    page.wait(lambda: page.outcomes()[2] == "drop")
    page.one(".keep", 4).click()
    page.reload()
    assert page.downloaded() == {2: DROP, 4: KEEP}


def test_the_given_decisions_overrule_the_browsers_but_lose_no_later_work(page, browser):
    page.open()
    page.press("k", "k")
    assert page.downloaded() == {4: KEEP, 2: KEEP}
    page.one(".drop", 1).click()
    page.open(decisions={2: DROP})  # the user has changed one line, and deleted the other
    assert page.downloaded() == {1: DROP, 2: DROP}
    page.one(".clear", 2).click()
    page.reload()
    assert page.downloaded() == {1: DROP}


def test_the_undecided_can_be_filtered_and_a_decision_cleared(page):
    page.open()
    page.press("k", "d", "d", Keys.ARROW_UP, "c")
    page.one("#undecided").click()
    assert page.outcomes() == {3: "move", 1: "review"}
    page.press("u")
    assert page.outcomes()[3] == "drop"


def test_text_can_be_selected_and_copied(page, browser):
    page.open()
    caption = page.one(".caption", 3)
    start = ActionChains(browser, 0).move_to_element_with_offset(
        caption, 2 - caption.size["width"] // 2, 0
    )
    start.click_and_hold().move_by_offset(150, 0).release().perform()
    browser.execute_script("document.oncopy = () => { document.title = getSelection() }")
    ActionChains(browser).key_down(Keys.CONTROL).send_keys("c").key_up(Keys.CONTROL).perform()
    assert browser.title == "Shifted"


def test_it_shows_other_cells_the_repeated_row_and_pairs_without_a_doubt_or_picture(page):
    more = [pair(NAMES[0], "Fine!", 0.1, "drop", "repeated", repeats=0)]
    more += [
        pair("", "Yes", None, "review", "answer"),
        pair("x", "A", None, "review", "unreadable"),
    ]
    page.open(
        findings(*more), other_cells=lambda rows: {row: {"<i>ask": f"<b>{row}?"} for row in rows}
    )
    assert page.all("[data-row='5'] figcaption")[1].text.split("\n") == [
        "It repeats row 0, a.png:",
        *["Fine", "<i>ask", "<b>0?"],
    ]
    assert page.one("dd", 6).text == "<b>6?" and page.one(".no-photo", 7).text == "no picture"
    assert page.one(".state", 6).text == "Row 6. It is kept unless you decide otherwise."


def test_it_says_what_overruling_a_move_does_to_the_neighbours(page):
    chain = [
        pair(f"{n}.png", f"Of {n + 1}", 0.1, "move", "shifted", moved_to=f"{n + 1}.png")
        for n in range(3)
    ]
    page.open(findings(*chain))
    assert "a.png keeps only its other captions" in page.one(".neighbours", 3).text
    said = page.one(".neighbours", 6).text
    assert "2.png is left with no caption" in said and "gets the caption of row 5" in said
    page.one(".keep", 5).click()
    assert "row 5" not in page.one(".neighbours", 6).text


def test_keys_work_on_any_layout(page, browser):
    page.open()
    for key, code in (("л", "KeyK"), ("d", "KeyH"), (".", "KeyE"), ("δ", "KeyD")):  # two of Dvorak
        event = {"type": "keyDown", "key": key, "code": code}
        browser.execute_cdp_cmd("Input.dispatchKeyEvent", event)
    assert page.downloaded() == {4: KEEP, 2: DROP, 3: DROP}


def test_thousands_are_paged_and_those_left_out_are_counted(page, monkeypatch):
    monkeypatch.setattr(review, "MOST_PAIRS", 5000)
    page.open(findings(*weak(5006)))
    assert "leaves out the 10 least doubted of 5010" in page.one(".note").text
    assert len(page.outcomes()) == 50
    page.one("#next").click()
    page.press(Keys.ARROW_UP)
    assert page.one("#page").text == "1 to 50 of 5000"


def test_the_most_doubted_are_added_whatever_their_action(page):
    page.open(findings(*weak(1), pair(NAMES[0], "Surely fine", 0.0, "keep", "")), top=5)
    assert list(page.outcomes()) == [4, 2, 3, 1, 0, 5]
    page.open(findings().assign(action="keep"))
    assert page.one("#pairs").text == "No pair to show."


def test_a_rewritten_pair_shows_its_new_caption_and_can_be_overruled(page):
    page.open(
        findings()
        .assign(new_caption=[None, None, "Written", None, None])
        .replace({"action": {"review": "rewrite"}})
    )
    assert (
        "Written" in page.one(".written", 2).text
        and "model's caption" in page.one(".state", 2).text
    )
    page.one(".drop", 2).click()
    assert page.downloaded() == {2: DROP}


def test_a_correction_and_a_models_caption_are_used_only_by_a_decision(page):
    more = [
        pair(
            NAMES[0],
            "A red, bored cat",
            2,
            "review",
            "rival",
            words=["red", "cat"],
            suggestion="Blue",
        )
    ]
    more += [
        pair(NAMES[0], "A<br>cat", 1.5, "review", "markup", words=["<br>"], suggestion="A cat")
    ]
    page.open(findings(*more), suggest=lambda names: {name: f"<b>Of {name}" for name in names})
    assert [mark.text for mark in page.all("mark")][:2] == ["red", "<br>"]
    assert page.one(".written", 2).text.startswith(
        f"Model-written, and may be wrong: <b>Of {NAMES[1]}"
    )
    page.press("f", "s", "f", "s")  # the third has neither
    assert "with the model's caption" in page.one(".state", 6).text
    assert page.downloaded() == {5: Decision("keep", "Blue"), 6: Decision("keep", "<b>Of a.png")}


def test_undo_and_redo_go_by_key_and_outlast_a_reload(page):
    page.open()
    page.press("k", "d", "d")
    page.press_with(Keys.CONTROL, "z")
    page.press("u")
    page.reload()
    page.press_with(Keys.CONTROL, Keys.SHIFT, "z")
    assert page.downloaded() == {4: KEEP, 2: DROP}
    page.press("r", "u", "k", "r")  # a new change leaves nothing to redo
    assert page.downloaded() == {4: KEEP, 2: DROP, 3: KEEP}
    assert not page.one("#redo").is_enabled()


def test_typed_text_outlasts_its_tab(page, browser):
    page.open()
    first = browser.current_window_handle
    page.new_tab()
    page.one(".edit", 1).click()
    page.press(" of a dog")
    browser.close()
    browser.switch_to.window(first)
    page.new_tab()
    assert page.downloaded() == {1: Decision("keep", "A copy of a dog")}


def test_text_that_undo_takes_back_can_be_redone_or_used_again(page):
    page.open()
    page.press("d")
    page.one(".edit", 1).click()
    page.press(" of a dog")
    page.one("#undo").click()
    assert page.downloaded() == {4: DROP}
    page.press("r")
    assert page.one(".caption", 1).text == "A copy of a dog"
    page.press("u", "d", "e", " of a cat", Keys.ENTER)
    page.one(".edit", 1).click()
    page.press(" twice")
    page.press_with(Keys.CONTROL, "z")
    page.press(Keys.ESCAPE)
    offered = [own.text for own in page.all(".earlier bdi")]
    assert offered == ["A copy of a dog", "A copy of a cat twice"]
    page.one(".restore", 1).click()
    assert page.downloaded()[1] == Decision("keep", "A copy of a dog")


def test_an_older_tab_neither_undoes_nor_saves_over_a_newer_tabs_text(page, browser):
    page.open()
    older = browser.current_window_handle
    page.one(".drop", 1).click()
    page.press("e")
    page.new_tab()
    page.one(".edit", 1).click()
    page.press(" of a dog", Keys.ENTER)
    browser.switch_to.window(older)
    page.press(Keys.ENTER, "u", "u")
    assert page.downloaded() == {1: Decision("keep", "A copy of a dog")}


def test_a_click_on_another_pair_closes_the_editor_and_chooses_that_pair(page):
    page.open()
    page.one(".edit", 1).click()
    page.press("!")
    page.one("img", 2).click()
    page.press("d")
    assert page.downloaded() == {1: Decision("keep", "A copy!"), 2: DROP}


@pytest.mark.parametrize("edge", ["top - innerHeight + 40", "bottom - header.offsetHeight - 40"])
def test_a_key_decides_the_clicked_pair_at_the_windows_edge(page, browser, edge):
    page.open(findings(*weak(30)))
    height = browser.execute_script(f"""
        const header = document.querySelector('header');
        const box = () => document.querySelector('[data-row="20"]').getBoundingClientRect();
        scrollBy(0, box().{edge});
        return box().top > header.offsetHeight ? box().top + 20 : box().bottom - 20""")
    chain = ActionChains(browser, 0)
    chain.w3c_actions.pointer_action.move_to_location(1000, int(height)).click()
    chain.perform()
    page.press("d")
    assert page.downloaded() == {20: DROP}


def test_changes_after_a_download_outlast_the_page_that_starts_from_it(page):
    page.open()
    page.one(".keep", 1).click()
    saved = page.downloaded()
    page.press("e", " of a dog", Keys.ENTER)
    page.open(decisions=saved)
    assert page.downloaded() == {1: Decision("keep", "A copy of a dog")}


def test_what_the_pages_of_0_3_1_stored_still_opens(page, browser):
    page.open()
    kept = {
        "": {"3": {"action": "drop", "caption": ""}, "4": {"action": "drop", "caption": ""}},
        "-4": {"time": 5},  # cleared
        "-2": {"downloaded": 7, "decision": {"action": "drop", "caption": ""}, "time": 6},
        "-1": {"decision": {"action": "keep", "caption": "Mine"}, "time": 8},
    }
    for key, value in kept.items():
        script = "localStorage.setItem(prefix + arguments[0], arguments[1])"
        browser.execute_script(script, key, json.dumps(value))
    page.reload()
    assert page.outcomes() == {4: "drop", 2: "drop", 3: "drop", 1: "keep"}
    assert "3 decided" in page.one("#progress").text
    page.open(decisions={2: KEEP})
    assert page.downloaded() == {1: Decision("keep", "Mine"), 2: KEEP}


def test_one_key_decides_every_row_with_the_caption_and_one_undo_takes_it_back(page):
    more = [pair(NAMES[0], "Replace this.", 2, "review", "shared")]
    more += [pair(name, "replace  THIS", 0.001, "keep", "") for name in NAMES[1:]]
    page.open(findings(*more, pair("absent.png", "Replace this.", 1, "drop", "missing")))
    assert list(page.outcomes())[-2:] == [6, 7]
    assert "6 of 9 pairs in doubt and 2 with the same" in page.one("#progress").text
    page.press_with(Keys.SHIFT, "d")
    assert page.downloaded() == dict.fromkeys([5, 6, 7], DROP)
    page.press("u")
    assert page.downloaded() == {}
    page.one(".twins", 5).click()
    page.reload()
    page.one(".keep-all", 7).click()
    assert page.outcomes() == page.outcomes() | dict.fromkeys([5, 6, 7], "keep")
    assert page.downloaded() == dict.fromkeys(page.outcomes(), KEEP)


@pytest.mark.parametrize("seed", range(2))
def test_no_typed_text_is_lost_whatever_two_tabs_do(page, browser, seed):
    page.open(findings(pair(NAMES[1], "A copy", 0.0, "keep", "")))
    spare, chance = browser.current_window_handle, random.Random(seed)
    tabs, rows = [page.new_tab(), page.new_tab()], [1, 3, 5]
    typed = {row: list[str]() for row in rows}

    def click(selector):
        if found := page.all(selector):
            chance.choice(found).click()

    def type_a_word():
        if not page.all("textarea"):
            click(f"[data-row='{chance.choice(rows)}'] .edit")
        script = "return document.querySelector('textarea').closest('article').dataset.row"
        word = f" w{sum(map(len, typed.values()))}x"
        typed.setdefault(int(browser.execute_script(script)), []).append(word)
        page.press(word)

    def press_a_key():
        keys = [[Keys.ENTER], [Keys.ESCAPE], [Keys.CONTROL, "z"]]
        if not page.all("textarea"):
            keys += [*"kdcure", [Keys.SHIFT, "d"], [Keys.CONTROL, Keys.SHIFT, "z"]]
        page.press_with(*chance.choice(keys))

    def change_tabs():
        tabs.reverse()
        browser.switch_to.window(tabs[-1])

    def close_the_tab():
        browser.close()
        browser.switch_to.window(spare)
        tabs[-1] = page.new_tab()

    def lost():
        texts = page.texts()
        return [word for row, words in typed.items() for word in words if word not in texts[row]]

    moves = {type_a_word: 6, press_a_key: 4, change_tabs: 3, page.reload: 1, close_the_tab: 1}
    moves[lambda: click("article button:not(.twins), article img")] = 3
    moves[lambda: click("#undo, #redo, #download")] = 3
    for move in chance.choices(list(moves), list(moves.values()), k=50):
        move()
        if not page.all("textarea"):  # whose card shows another tab's text only once it closes
            page.wait(lambda: not lost())
    downloaded = page.downloaded()
    page.new_tab()
    assert sum(map(len, typed.values())) > 5 and not lost()
    assert page.downloaded() == downloaded
