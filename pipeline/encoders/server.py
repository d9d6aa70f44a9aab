"""A vision-language model on an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama."""

import base64
import multiprocessing
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from PIL import Image

from ..core.errors import InputError, first_line, printable
from ..core.files import text_digest
from ..core.progress import tell
from ..pairs.photos import as_jpeg
from ..pairs.replies import answer_of
from .checkpoints import KEY_VARIABLE, served_name
from .store import model_home

Options = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_AT_ONCE = 8
SECONDS_TO_ANSWER = 300  # since its last answer to any request, so that a queue does not count
RETRIES = 4  # the client waits longer each time, or as long as a 429 says
MOST_TOKENS = 2048  # which leaves room for a model that cannot help thinking
# What we ask of a server. Each wish has its spellings, of which the first that it accepts is used.
WISHES: list[list[Options]] = [
    [{"reasoning_effort": effort} for effort in ("none", "minimal", "low")],  # Ollama, OpenAI
    [{"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}],  # vLLM, llama.cpp
    [{"max_tokens": MOST_TOKENS}, {"max_completion_tokens": MOST_TOKENS}],
    [{"temperature": 0}],
    [{"repetition_penalty": 1}],  # or vLLM takes the model's own
]
_WHOLE = ("stop", "eos", "eos_token", "stop_sequence")  # of the reasons why a reply has ended
_SENT_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}


class Reply(NamedTuple):
    answer: str
    tokens: list[Any]  # with those of any reasoning, if they came with log-probabilities


class NoAnswerError(InputError):
    """About one photo. The server itself works."""


class _RefusedError(InputError):
    """The server does not accept the request as it is."""


class _BusyError(InputError):
    """The server may manage with fewer requests."""


class Server:
    """`name` is a `served_name`. With a model in it, the server is asked only for what is new."""

    def __init__(self, name: str) -> None:
        self._url, _, model = served_name(name).partition("#")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has.")
        self._model = model or self._only_model()
        self.name = served_name(self._url, self._model)
        self.home = model_home("served", text_digest(self.name))
        self._options: Options = {}

    def _only_model(self) -> str:
        def offered() -> list[str]:
            with self._asking():
                return sorted(model.id for model in self._client.models.list().data)

        models = self._in_time(offered)
        if len(models) != 1:
            listed = printable(", ".join(models)[:500]) or "no model"
            raise InputError(f"{self._url} offers {listed}. Name one with --served-model.")
        return models[0]

    @cached_property
    def _client(self) -> Any:
        try:
            import openai
        except ImportError as error:
            raise InputError("A served model needs a package: pip install openai") from error

        def with_our_headers_alone(request: Any) -> None:
            """The client adds whatever the environment holds for OpenAI's own service."""
            for header in set(request.headers) - _SENT_HEADERS:
                del request.headers[header]
            if self._key:
                request.headers["authorization"] = f"Bearer {self._key}"

        # Photos go where the user said: not to where a redirect points, and from a server on this
        # machine not to a proxy.
        is_local = urlsplit(self._url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=not is_local,
            event_hooks={"request": [with_our_headers_alone]},
        )
        return openai.OpenAI(
            base_url=self._url,
            api_key="unused",
            timeout=openai.Timeout(REQUESTS_AT_ONCE * SECONDS_TO_ANSWER, connect=10),
            max_retries=RETRIES,
            http_client=transport,
        )

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """No error is chained, since a server may quote the key in its own."""
        _ = self._client
        import openai

        try:
            yield
        except openai.APITimeoutError:
            raise _BusyError(f"{self._url} did not answer in time.") from None
        except openai.APIConnectionError as error:
            cause = first_line(error.__cause__ if isinstance(error.__cause__, Exception) else error)
            raise InputError(f"{self._url} cannot be reached: {self._shown(cause)}") from None
        except openai.APIStatusError as error:
            status, said = error.status_code, self._shown(error.response.text)
            advice = {
                401: f" Put its key in {KEY_VARIABLE}.",
                404: " Check --served-model, and the URL, which mostly ends in /v1.",
            }.get(status, "")
            kind = InputError if advice or status < 400 else _RefusedError
            kind = _BusyError if status in (408, 429, 503, 504) else kind
            raise kind(f"{self._url} answered {status}: {said}{advice}") from None
        except (openai.OpenAIError, AttributeError, TypeError, IndexError, ValueError):
            raise InputError(
                f"{self._url} does not answer as an OpenAI-compatible server does. "
                "Its URL mostly ends in /v1."
            ) from None

    def _shown(self, text: str) -> str:
        return printable(text.replace(self._key, "[key]") if self._key else text)[:300]

    def try_out(self, request: str, *wishes: list[Options]) -> Reply:
        """Finds the options that the server accepts, by asking about a blank picture."""
        attempt = partial(self._choice, _blank(), request)
        every, choice = [*WISHES, *wishes], None
        self._options = {name: value for wish in every for name, value in wish[0].items()}
        with suppress(_RefusedError):
            choice = self._in_time(partial(attempt, self._options))
        if choice is None:  # servers word their refusals too differently to go by those
            self._options, choice = {}, self._in_time(partial(attempt, {}))
            for wish in every:
                for spelling in wish:
                    with suppress(_RefusedError):
                        choice = self._in_time(partial(attempt, self._options | spelling))
                        self._options |= spelling
                        break
        if "temperature" not in self._options:
            tell(f"Note: {self.name} refuses a temperature of 0, so its answers vary by chance.")
        try:
            return _whole(choice)
        except NoAnswerError as error:
            raise InputError(
                f"{self.name} failed a first question, since {error}. "
                "Serve a model that answers at once, without thinking first."
            ) from None

    def ask(self, picture: Image.Image, request: str) -> Reply:
        try:
            choice = self._choice(picture, request, self._options)
        except _BusyError:
            raise
        except InputError as error:
            # No status tells a fault of the photo from one of the server. A blank picture does.
            self._choice(_blank(), request, self._options)
            raise NoAnswerError(str(error)) from None
        return _whole(choice)

    def _choice(self, picture: Image.Image, request: str, options: Options) -> Any:
        data = "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture, 95)).decode()
        content = [
            {"type": "image_url", "image_url": {"url": data}},
            {"type": "text", "text": request},
        ]
        with self._asking():
            choice = self._client.chat.completions.create(
                model=self._model,
                messages=[{"role": "user", "content": content}],
                extra_body=options,
            ).choices[0]
            choice.message.content = answer_of(choice.message.content or "")
            return choice

    def _in_time(self, work: Callable[[], Result]) -> Result:
        ((_, result),) = self.each(lambda _: work(), [None])
        return result

    def each(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[Item, Result], None, None]:
        """As they are done: side by side, and one at a time once the server is too busy for that.

        Unlike an executor, this pool never waits for its threads, so Ctrl-C ends it at once.
        """
        waiting = dict(enumerate(items))

        def attempt(failures: list[InputError], at: int) -> tuple[int, Result] | None:
            try:
                return None if failures else (at, work(items[at]))
            except _BusyError as error:  # the requests under way end first, or they keep it busy
                failures.append(error)
                return None

        for at_once in (REQUESTS_AT_ONCE, 1):
            failures: list[InputError] = []
            try:
                with ThreadPool(at_once) as pool:
                    done = pool.imap_unordered(partial(attempt, failures), list(waiting))
                    for _ in range(len(waiting)):
                        if answered := done.next(SECONDS_TO_ANSWER):
                            yield waiting.pop(answered[0]), answered[1]
            except multiprocessing.TimeoutError:
                failures.append(InputError(f"{self._url} did not answer in time."))
            if not waiting:
                return
        raise failures[0]


def _blank() -> Image.Image:
    return Image.new("RGB", (64, 64), "white")


def _whole(choice: Any) -> Reply:
    # Some servers never give a reason, while Ollama gives null for a reply that broke off.
    if (reason := choice.to_dict(warnings=False).get("finish_reason", "stop")) not in _WHOLE:
        raise NoAnswerError(f"the reply was cut off ({printable(str(reason))[:40]})")
    if not (answer := " ".join(choice.message.content.split())):
        raise NoAnswerError("the reply was empty, or only reasoning")
    return Reply(answer, list((choice.logprobs and choice.logprobs.content) or []))
