"""Against a mock of an OpenAI-compatible server, on loopback."""

import base64
import io
import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pipeline.core.errors import InputError
from pipeline.encoders import server as client
from pipeline.encoders.checkpoints import hub_name
from pipeline.scoring.second_opinion import SecondOpinion

KEY = "secret-of-the-test"
PHOTOS = ["images/photo00.jpg", "images/photo02.jpg"]


def reply(text, *tokens):
    """Each token is its rivals with their probabilities, the chosen one first."""
    listed = [[{"token": t, "logprob": math.log(p)} for t, p in own.items()] for own in tokens]
    logprobs = {"content": [own[0] | {"top_logprobs": own} for own in listed]} if tokens else None
    return 200, {"choices": [{"message": {"content": text}, "logprobs": logprobs}]}


def picture_and_text(body):
    image, text = body["messages"][0]["content"]
    data = base64.b64decode(image["image_url"]["url"].partition(",")[2])
    return Image.open(io.BytesIO(data)), text["text"]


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


def test_a_stopped_run_goes_on_and_pays_once(caption, mock):
    def fails_at_the_end(body):
        is_late = picture_and_text(body)[0].size == (9, 9)
        return (500, "out of memory") if is_late else sees_colours(body)

    Image.new("RGB", (9, 9), "blue").save("images/photo19.jpg")
    mock.answer = fails_at_the_end
    with pytest.raises(InputError, match=r"answered 500.*out of memory"):
        caption("images")
    mock.answer, mock.bodies = sees_colours, []
    assert caption("images")[:3] == ["A red carré.", "A green carré.", "A blue carré."]
    assert len(mock.bodies) == 20 - 16
    assert caption(*PHOTOS) == ["A red carré.", "A blue carré."] and len(mock.bodies) == 4


def test_requests_run_side_by_side_and_a_429_is_tried_again(caption, mock):
    together = threading.Barrier(2, timeout=10)
    mock.answer = lambda body: (
        (together.wait(), (429, "slow down"))[1] if len(mock.bodies) <= 2 else sees_colours(body)
    )
    assert caption(*PHOTOS) == ["A red carré.", "A blue carré."] and len(mock.bodies) == 4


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
        (reply("Nothing"), 0),
    ],
)
def test_the_logit_comes_from_whatever_the_server_gives(mock, table, answer, logit):
    mock.answer = lambda body: answer if len(mock.bodies) > 1 else reply("No")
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
    assert len(mock.bodies) == 2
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
    picture = picture_and_text(mock.bodies[0])[0]
    assert picture.size == (1024, 256) and not picture.getexif()
    stored = [f.read_bytes() for f in Path(tmp_path, "store").rglob("*") if f.is_file()]
    assert stored and KEY not in said and not any(KEY.encode() in own for own in stored)

    for url in (mock.url.replace("//", f"//me:{KEY}@"), f"{mock.url}?key={KEY}", "http://"):
        with pytest.raises(InputError, match="A server's URL") as refused:
            simicl("caption", "large.jpg", "--model", url)
        assert KEY not in str(refused.value)
