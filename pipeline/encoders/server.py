"""A vision-language model on an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama."""

import base64
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlsplit

from PIL.Image import Image

from ..core.errors import InputError, first_line, printable
from ..core.files import text_digest
from ..pairs.photos import as_jpeg
from .checkpoints import KEY_VARIABLE, served_name
from .store import model_home

REQUESTS_AT_ONCE = 8
SECONDS_TO_ANSWER = 120
RETRIES = 4  # the client waits longer each time, or as long as a 429 says
_SENT_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}

Item = TypeVar("Item")
Result = TypeVar("Result")


class RefusedError(InputError):
    """The server does not accept the request as it is."""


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
        self._pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
        self._failure: InputError | None = None

    def _only_model(self) -> str:
        with self._asking():
            models = sorted(model.id for model in self._client.models.list().data)
        if len(models) != 1:
            listed = printable(", ".join(models)[:500]) or "no model"
            raise InputError(f"{self._url} offers {listed}. Name one with --served-model.")
        return str(models[0])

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
            timeout=openai.Timeout(SECONDS_TO_ANSWER, connect=10),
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
            raise InputError(f"{self._url} did not answer in time.") from None
        except openai.APIConnectionError as error:
            cause = first_line(error.__cause__ if isinstance(error.__cause__, Exception) else error)
            raise InputError(f"{self._url} cannot be reached: {self._shown(cause)}") from None
        except openai.APIStatusError as error:
            status, said = error.status_code, self._shown(error.response.text)
            advice = {
                401: f" Put its key in {KEY_VARIABLE}.",
                404: " Check --served-model, and the URL, which mostly ends in /v1.",
            }.get(status, "")
            kind = RefusedError if status in (400, 422, 501) else InputError
            raise kind(f"{self._url} answered {status}: {said}{advice}") from None
        except (openai.OpenAIError, AttributeError, TypeError, IndexError, ValueError):
            raise InputError(
                f"{self._url} does not answer as an OpenAI-compatible server does. "
                "Its URL mostly ends in /v1."
            ) from None

    def _shown(self, text: str) -> str:
        return printable(text.replace(self._key, "[key]") if self._key else text)[:300]

    def ask(self, picture: Image, request: str, **options: Any) -> tuple[str, list[Any]]:
        """The reply, and its tokens if they came with log-probabilities."""
        data = "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture, 95)).decode()
        content = [
            {"type": "image_url", "image_url": {"url": data}},
            {"type": "text", "text": request},
        ]
        with self._asking():
            choice = self._client.chat.completions.create(
                model=self._model,
                messages=[{"role": "user", "content": content}],
                temperature=0,
                **options,
            ).choices[0]
            tokens = choice.logprobs and choice.logprobs.content
            return " ".join((choice.message.content or "").split()), list(tokens or [])

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Side by side. After one failure, no further item waits for its own retries."""

        def unless_failed(item: Item) -> Result:
            if self._failure:
                raise self._failure
            try:
                return work(item)
            except InputError as error:
                self._failure = error
                raise

        return list(self._pool.map(unless_failed, items))
