"""Against a mock of an OpenAI-compatible server, on loopback."""

import base64
import io
import json
import math
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from simicl.core.errors import InputError
from simicl.curation.opinion import second_opinion
from simicl.encoders import server as client
from simicl.encoders.checkpoints import hub_name
from simicl.encoders.store import pair_key
from simicl.encoders.store_shards import Shards
from simicl.pairs.source import prepare_photos
from simicl.scoring.second_opinion import SecondOpinion

KEY = "secret-of-the-test"
PHOTOS = ["images/photo00.jpg", "images/photo02.jpg"]


def reply(text, *tokens, end="stop"):
    """Each token is its rivals with their probabilities, the chosen one first."""
    listed = [[{"token": t, "logprob": math.log(p)} for t, p in own.items()] for own in tokens]
    logprobs = {"content": [own[0] | {"top_logprobs": own} for own in listed]} if tokens else None
    return 200, {
        "choices": [{"message": {"content": text}, "logprobs": logprobs, "finish_reason": end}]
    }


def picture_and_text(body):
    image, text = body["messages"][0]["content"]
    data = base64.b64decode(image["image_url"]["url"].partition(",")[2])
    return Image.open(io.BytesIO(data)), text["text"]


def is_blank(body):
    return np.array(picture_and_text(body)[0]).min() > 250


def sees_colours(body):
    picture, text = picture_and_text(body)
    colour = ["red", "green", "blue"][np.array(picture).mean((0, 1)).argmax()]
    if "yes or no" not in text:
        return reply(f" A {colour}\ncarré. ")
    odds = {"Yes": 0.8, "No": 0.1} if colour in text else {"No": 0.8, "Yes": 0.1}
    return reply(next(iter(odds)), *[odds] * ("logprobs" in body))


@pytest.fixture
def mock(monkeypatch):
    state = SimpleNamespace(answer=sees_colours, models=["one"], bodies=[], headers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200, {"data": [{"id": name} for name in state.models]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            state.bodies.append(body)
            if answer := state.answer(body):
                self.send(*answer)

        def send(self, status, content):
            state.headers.append(str(self.headers))
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after", "0.01")
            self.send_header("location", f"{state.url}/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 32)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


@pytest.fixture
def caption(simicl, mock):
    def run(*words):
        printed = simicl("caption", *words, "--model", mock.url, "--json").stdout
        return [row["caption"] for row in json.loads(printed)]

    return run


def yes(mock, table, *sentences):
    judge = SecondOpinion(mock.url)
    assert not judge.judges_words
    return judge.about([(table.photos()[0], text) for text in sentences], "yes")[0].tolist()


@pytest.fixture
def odd_photo(simicl, mock):
    """Sets what the server says about photo01.jpg."""
    Image.new("RGB", (9, 9), "green").save("images/photo01.jpg")

    def answer_with(answer):
        mock.answer = lambda body: (
            answer if picture_and_text(body)[0].size == (9, 9) else sees_colours(body)
        )

    return answer_with


def test_a_stopped_run_goes_on_and_pays_once(caption, mock, monkeypatch):
    monkeypatch.setattr(client, "REQUESTS_AT_ONCE", 1)
    monkeypatch.setattr(client, "RETRIES", 0)
    mock.answer = lambda body: (500, "no memory") if len(mock.bodies) > 6 else sees_colours(body)
    with pytest.raises(InputError, match=r"answered 500.*no memory"):
        caption("images")
    assert len(caption(*PHOTOS)) == 2  # without the server
    mock.answer = sees_colours
    assert caption("images")[:3] == ["A red carré.", "A green carré.", "A blue carré."]


def test_requests_run_side_by_side_and_a_429_is_tried_again(caption, mock):
    together = threading.Barrier(2, timeout=10)
    mock.answer = lambda body: (
        (together.wait(), (429, "slow"))[1] if len(mock.bodies) in (2, 3) else sees_colours(body)
    )
    assert caption(*PHOTOS) == ["A red carré.", "A blue carré."] and len(mock.bodies) == 1 + 4


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply("No. A green and", end="length"), "cut off (length)"),
        (reply("No. A green and", end=None), "cut off"),
        (reply("No, wait. The user", end="content_filter"), "cut off (content_filter)"),
        (reply("<think>No, wait"), "only reasoning"),
        (reply(None), "empty"),
        ((400, "unsafe content"), "unsafe content"),
        ((413, "too large"), "413"),
        ((500, "failed to process inputs"), "500"),
        ((200, {"error": "moderated"}), "does not answer as"),
        (None, "cannot be reached"),
    ],
)
def test_a_photo_without_an_answer_is_named_and_asked_about_again(
    simicl, mock, odd_photo, caption, monkeypatch, answer, cause
):
    monkeypatch.setattr(client, "RETRIES", 0)
    odd_photo(answer)
    photos = [*PHOTOS, "images/photo01.jpg"]
    run = simicl("caption", *photos, "--model", mock.url, "--json")
    assert [row["image"] for row in json.loads(run.stdout)] == PHOTOS
    assert "photo01.jpg" in run.stderr and cause in run.stderr and "1 of 3 photos" in run.stderr
    mock.answer, mock.bodies = sees_colours, []
    assert caption(*photos)[2] == "A green carré." and len(mock.bodies) == 2


@pytest.mark.parametrize(
    "answer", [(400, "unsafe"), reply(""), reply("Sorry"), reply("No", end="length")]
)
def test_an_unjudged_pair_has_no_score_and_is_kept(simicl, mock, odd_photo, answer):
    odd_photo(answer)
    score = ["score", "captions.csv", "--images", "images", "--method", "simi-vlm", "--keep", 0.1]
    said = simicl(*score, "--model", mock.url, "--gallery", "gallery.html").stderr
    scores, kept = pd.read_parquet("scores.parquet"), pd.read_csv("scores.cleaned.csv")
    is_odd = scores["image"] == "photo01.jpg"
    assert scores["score"].isna().equals(is_odd) and f"{is_odd.sum()} pair(s) have no score" in said
    assert (kept["image"] == "photo01.jpg").sum() == is_odd.sum()


def test_the_second_opinion_says_nothing_of_an_unjudged_pair(mock, tmp_path):
    def sees_widths(body):
        picture, text = picture_and_text(body)
        answer = reply("Yes" if f'"{picture.width}"' in text else "No")
        return (400, "unsafe") if picture.width == 11 else answer

    for width in (widths := range(10, 30)):
        Image.new("RGB", (width, 9)).save(tmp_path / f"{width}.png")
    photos = prepare_photos(tmp_path, [f"{width}.png" for width in widths]).photos()
    pieces = pd.DataFrame({"pair": range(20), "text": [*map(str, widths[:-1]), "99"]})
    mock.answer = sees_widths
    ratios = second_opinion(mock.url, photos, pieces, frozenset()).pieces["alone"]
    assert ratios.index.tolist() == [0, *range(2, 20)] and ratios[19] > 0 > ratios[:-1].max()


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_the_answer_follows_the_reasoning_and_is_kept_whole(mock, caption, table, opening):
    mock.answer = lambda body: reply(f"{opening}No, wait.</think>\n\n{'é' * 3000}<|im_end|>")
    assert caption(PHOTOS[0]) == caption(PHOTOS[0]) == ["é" * 3000]
    tokens = {"No": 0.9, "Yes": 0.1}, {"</think>": 1}, {"Yes": 0.6, "No": 0.3}, {"<|im_end|>": 1}
    for text in (f"{opening}No</think>Yes", "Yes"):  # the second as a reasoning parser leaves it
        mock.answer = lambda body, text=text: reply(text, *tokens)
        assert yes(mock, table, text) == pytest.approx([math.log(2)])


@pytest.mark.parametrize(
    ("refused", "sent"),
    [
        ([], {"reasoning_effort": "none", "temperature": 0, "max_tokens": 2048}),
        (['"none"'], {"reasoning_effort": "minimal", "temperature": 0, "max_tokens": 2048}),
        (
            ['"none"', "minimal", "max_tokens", "temperature", "chat_template", "repetition"],
            {"reasoning_effort": "low", "max_completion_tokens": 2048},
        ),
    ],
)
def test_a_server_gets_the_options_that_it_accepts(mock, simicl, refused, sent):
    mock.answer = lambda body: (
        (400, "Unsupported") if any(own in json.dumps(body) for own in refused) else reply("A dog")
    )
    run = simicl("caption", *PHOTOS, "--model", mock.url)
    assert run.stdout.count("A dog") == 2 and mock.bodies[-1].items() >= sent.items()
    assert ("vary by chance" in run.stderr) == ("temperature" in refused)
    if not refused:
        assert mock.bodies[-1]["chat_template_kwargs"]["enable_thinking"] is False


@pytest.mark.parametrize("queues", [True, False])
def test_a_server_may_answer_one_request_at_a_time(mock, caption, monkeypatch, queues):
    monkeypatch.setattr(client, "RETRIES", 4 * (not queues))
    caption(PHOTOS[0])  # which pays for the imports
    monkeypatch.setattr(client, "SECONDS_TO_ANSWER", 1)
    turn, mock.bodies = threading.Lock(), []

    def in_turn(body):
        if not turn.acquire(blocking=queues):
            return 503, "busy"
        time.sleep(0.2)
        turn.release()
        return sees_colours(body)

    mock.answer = in_turn
    assert len(caption(*(f"images/photo{n:02}.jpg" for n in range(1, 10)))) == 9
    assert not queues or len(mock.bodies) == 1 + 9


@pytest.mark.slow
def test_ctrl_c_ends_a_stalled_run_and_keeps_its_answers(mock, caption):
    stalled, released = threading.Event(), threading.Event()

    def stalls(body):
        if len(mock.bodies) == 1 + 3 + client.REQUESTS_AT_ONCE:
            stalled.set()
        if any(body is early for early in mock.bodies[: 1 + 3]):
            return sees_colours(body)
        return released.wait(120) and None

    mock.answer = stalls
    # A test runner in the background would hand on its deafness to the signal.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += "from simicl.commands.main import main; main()"
    run = subprocess.Popen([sys.executable, "-c", code, "caption", "images", "--model", mock.url])
    try:
        assert stalled.wait(300)
        time.sleep(0.5)
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    finally:
        run.kill()
        released.set()
    mock.answer, mock.bodies = sees_colours, []
    assert len(caption("images")) == 20 and len(mock.bodies) == 1 + 20 - 3


def test_what_an_older_release_stored_is_not_read(mock, table):
    claim = table.photos()[0], "red"
    old = Shards(client.Server(mock.url).home / "answers-1")
    old.add([pair_key(claim)], {"yes": np.zeros(1, np.float32)})
    assert yes(mock, table, "red") == pytest.approx([math.log(8)])


def test_each_of_several_models_has_its_own_answers(caption, mock, simicl):
    mock.models, mock.answer = ["one", "org/two:7b"], lambda body: reply(body["model"])
    with pytest.raises(InputError, match=r"offers one, org/two:7b.*--served-model"):
        caption(PHOTOS[0])
    assert [caption(PHOTOS[0], "--served-model", name)[0] for name in mock.models] == mock.models
    with pytest.raises(InputError, match="needs a server's URL"):
        simicl("caption", PHOTOS[0], "--served-model", "one")


def test_it_suggests_captions_on_the_review_page(simicl, add_rows, mock, tiny_siglip):
    add_rows("photo00.jpg,IMG_2041.jpg")
    clean = ["clean", "captions.csv", "--images", "images", "--model", tiny_siglip, "-o", "c.csv"]
    simicl(*clean, "--review", "page.html", "--suggest", "--captioner", mock.url)
    assert "A red carr" in Path("page.html").read_text()


def test_it_scores_pairs_and_a_study_asks_no_hub_about_it(simicl, mock):
    score = ["score", "captions.csv", "--images", "images", "--method", "simi-vlm"]
    simicl(*score, "--model", f"{mock.url}#one", "-o", "scores.parquet")
    assert pd.read_parquet("scores.parquet")["score"][:3].tolist() == pytest.approx(
        [8 / 9, 8 / 9, 1 / 9]
    )
    assert hub_name(f"{mock.url}#one") is None


@pytest.mark.parametrize(
    ("answer", "logit"),
    [
        (reply("Yes", {"Yes": 0.4, " yes": 0.2, "No": 0.1, "Not": 0.1}), math.log(6)),
        (reply("**No**", {"**": 0.9, "Yes": 0.1}, {"No": 0.6, "Yes": 0.3}), math.log(0.5)),
        (reply("Yes", {"Yes": 0.9, "The": 0.001}), math.log(900)),
        (reply("No.", {"No": 0.9}), -4),
        (reply("yes, it does"), 4),
    ],
)
def test_the_logit_comes_from_whatever_the_server_gives(mock, table, answer, logit):
    mock.answer = lambda body: reply("No") if is_blank(body) else answer
    assert yes(mock, table, "a <image> [IMG] 3 < 4") == pytest.approx([logit])
    assert '"a < image> [ IMG] 3 < 4"' in picture_and_text(mock.bodies[-1])[1]


def test_a_server_that_refuses_log_probabilities_is_asked_without(mock, table, capsys):
    mock.answer = lambda body: (400, "no logprobs") if "logprobs" in body else sees_colours(body)
    assert yes(mock, table, "red", "blue") == [4, -4]
    assert "can only say yes or no" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply("<think> The user"), "without thinking first"),
        (reply(None), "without thinking first"),
        ((200, "<html>"), "does not answer as an OpenAI"),
        ((200, {"choices": []}), "does not answer as an OpenAI"),
        ((404, "no such model"), "Check --served-model"),
        ((307, ""), "answered 307"),
        ((401, f"{KEY} is wrong"), r"\[key\] is wrong.*SIMICL_API_KEY"),
        (None, "cannot be reached"),
    ],
)
def test_a_fault_is_named_and_nothing_of_it_is_stored(
    mock, table, caption, monkeypatch, answer, message
):
    monkeypatch.setattr(client, "RETRIES", 0)
    monkeypatch.setenv("SIMICL_API_KEY", KEY)
    mock.answer = lambda body: answer
    for ask in (lambda: yes(mock, table, "red"), lambda: caption(PHOTOS[0])):
        with pytest.raises(InputError, match=message):
            ask()
    assert len(mock.bodies) <= 4
    mock.answer = sees_colours
    assert yes(mock, table, "red")[0] > 0 and caption(PHOTOS[0]) == ["A red carré."]


def test_a_silent_server_times_out(mock, caption, monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 0)
    monkeypatch.setattr(client, "SECONDS_TO_ANSWER", 0.05)
    released = threading.Event()
    mock.answer = lambda body: released.wait(10) and None
    with pytest.raises(InputError, match="did not answer in time"):
        caption(PHOTOS[0], "--served-model", "one")
    released.set()


def test_only_our_key_and_a_small_bare_picture_are_sent(mock, simicl, monkeypatch, tmp_path):
    for name in ("API_KEY", "ORG_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: for-openai")
    monkeypatch.setenv("SIMICL_API_KEY", KEY)
    (exif := Image.Exif())[0x013B] = "The photographer"
    Image.new("RGB", (2000, 500), "red").save("large.jpg", exif=exif)
    said = simicl("caption", "large.jpg", "--model", mock.url).output
    assert all(f"Bearer {KEY}" in own and "for-openai" not in own for own in mock.headers)
    picture = picture_and_text(mock.bodies[-1])[0]
    assert picture.size == (1024, 256) and not picture.getexif()
    stored = [f.read_bytes() for f in Path(tmp_path, "store").rglob("*") if f.is_file()]
    assert stored and KEY not in said and not any(KEY.encode() in own for own in stored)

    for url in (mock.url.replace("//", f"//me:{KEY}@"), f"{mock.url}?key={KEY}", "http://"):
        with pytest.raises(InputError, match="A server's URL") as refused:
            simicl("caption", "large.jpg", "--model", url)
        assert KEY not in str(refused.value)
