"""What a model wrote, where its output was saved with the prompt that it had been given."""

import re

from ..pairs.replies import answer_of
from .cells import PHOTO_TOKEN
from .questions import asks_for_a_description

# Chat templates as they read once the special tokens are gone. "A shop assistant: ..." is no turn.
_ASKER = r"\A\W*(?:(?i:user|human|system|question|instruction)(?::|\n)|Q:|\[?INST\])"
_ANSWERER = (
    r"(?:\b(?:ASSISTANT|Assistant|GPT|Answer|Short answer|Response|A):|(?:assistant|model)\n)"
)
_CONVERSATION = re.compile(
    rf"(?s){_ASKER}.*?(?:{_ANSWERER}|\bassistant\s*\Z)"
    r"|\A.*?(?:ASSISTANT:|\[/INST\]|(?<![^\n])(?:(?:### )?(?:Assistant|Response):|assistant\n))"
)
_NEXT_TURN = re.compile(r"\n(?:### )?(?:USER|User|Human):|\bUSER:|\nuser\n")  # which it made up
_TASK = re.compile(r"\A(?:caption|describe) [a-z]{2}\n|\A<\w*CAPTION>")  # PaliGemma's, Florence's
_REQUEST = re.compile(
    r"(?i)(?:please |briefly )?(?:describe|write|give|provide|generate|caption|what|can you)\b"
    r"[^.?:\n]{0,200}[.?:\n]"
)


def model_words(output: str, prompt: str = "") -> str:
    """Without reasoning, special tokens and the echoed prompt, which the file may have too."""
    text = answer_of(output)
    if "<" in text:
        text = PHOTO_TOKEN.sub("", text).strip()
    if turn := _CONVERSATION.match(text):
        text = text[turn.end() :].strip()
        if later := _NEXT_TURN.search(text):
            text = text[: later.start()].strip()
    # A prompt such as "a photo of" is the beginning of the caption.
    prompt = PHOTO_TOKEN.sub("", prompt).strip()
    if prompt.endswith((".", "?", ":")) or asks_for_a_description(prompt):
        text = text.removeprefix(prompt).strip()
    if (request := _REQUEST.match(text)) and asks_for_a_description(request[0]):
        text = text[request.end() :]
    return _TASK.sub("", text).strip()
