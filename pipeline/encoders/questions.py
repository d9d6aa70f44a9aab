"""What every vision-language model is asked and shown, whether it runs here or on a server."""

import math
import re

from PIL import Image

from ..pairs.photos import Photo, at_most_as_oblong, opened

QUESTION = ('Does this image show "', '"? Answer yes or no.')
INSTRUCTION = "Describe this image briefly."
LONGEST_SENTENCE = 400  # characters. Only text without words is longer, and it is cut
MOST_PIXELS = 512 * 512
_LIKE_A_SPECIAL_TOKEN = re.compile(r"<(?=[^\s<>]+>)|\[(?=/?[A-Z_]+\])")  # <|im_end|>, [IMG]


def as_claim(sentence: str) -> str:
    text = " ".join(sentence.split())[:LONGEST_SENTENCE]
    return text.rstrip(" .") or text


def question_about(sentence: str) -> str:
    """A space keeps the sentence from spelling one of the model's own tokens."""
    return _LIKE_A_SPECIAL_TOKEN.sub(r"\g<0> ", as_claim(sentence)).join(QUESTION)


def view_of(photo: Photo, most_pixels: int = MOST_PIXELS) -> Image.Image:
    with opened(photo, math.isqrt(most_pixels)) as whole:
        picture = at_most_as_oblong(whole, 100)
        scale = min(1, (most_pixels / (picture.width * picture.height)) ** 0.5)
        return picture.resize((int(picture.width * scale), int(picture.height * scale)))
