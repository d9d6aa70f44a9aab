"""What the form of a caption says. By itself, that is never enough to drop a pair."""

import html
import re

from ..pairs.photos import PHOTO_SUFFIXES, UNSUPPORTED_SUFFIXES
from ..pairs.rival_words import LISTED_WORDS
from ..pairs.sentences import EMPTY_WORDS, WORD, is_title, names_in

_ENDINGS = "|".join(map(re.escape, sorted(PHOTO_SUFFIXES | UNSUPPORTED_SUFFIXES)))
_FILE_NAME = re.compile(
    rf"""
      (?:\S+\s){{0,2}}\S*(?:{_ENDINGS})                             # Copy of dog.png
    | (?:img|dsc[nf]?|pxl|gopr)[\s_-]?\d{{4}}[\d\s_()-]*            # DSC_0042
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"""\W*(?:
      untitled(?:\s\w+)? | n/?a | none | null | nan | undefined | todo | tb[adc]
    | (?:no|default|add|enter|your)\s(?:title|description|caption|name|alt\stext)(?:\s\w+)?
    | (?:product|item|image|photo)\s(?:title|name|description|caption)(?:\shere)?
    | (?:new|test|sample|unnamed)\s(?:product|item) | placeholder(?:\s\w+)? | coming\ssoon
    | lorem\sipsum.*
    | (?:image|photo|picture|screenshot)[\s_-]?\d[\d\s_().:-]*
    )[\W\d]* | \{\{.*\}\} | \$\{.*\}""",
    re.VERBOSE | re.IGNORECASE,
)
_PAGE_FURNITURE = re.compile(
    r"click (?:here|to)|all rights reserved|(?:no|not) (?:\w+ )?(?:available|found)", re.IGNORECASE
)
# HTML's own tags alone: <image>, <box> and the like are meant for the trainer.
_BREAKS = "br|p|div|li|ul|ol|h[1-6]|hr"
_TAG = re.compile(
    rf"</?(?:({_BREAKS})|b|i|u|em|strong|span|a|font|sup|sub)(?:\s+[\w-]+=[^<>]*)?\s*/?>", re.I
)
_ENTITY = re.compile(r"&(?:amp;)*(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[\da-fA-F]{2,5});")
FEWEST_PLAIN_WORDS = 2


def is_file_name(caption: str) -> bool:
    return _FILE_NAME.fullmatch(caption) is not None


def is_placeholder(caption: str) -> bool:
    return _PLACEHOLDER.fullmatch(caption) is not None


def is_page_furniture(caption: str) -> bool:
    """Text of the page that a photo was taken from, such as "Click here to enlarge"."""
    return _PAGE_FURNITURE.search(caption) is not None


def without_markup(caption: str) -> str:
    plain = _TAG.sub(lambda tag: " " if tag[1] else "", caption)
    plain = _ENTITY.sub(lambda entity: html.unescape(html.unescape(entity[0])), plain)
    return caption if plain == caption else " ".join(plain.split())


def is_in_plain_words(caption: str) -> bool:
    """Only then is a poor fit evidence: a model cannot know a code, a name or a trigger word."""
    names = names_in(caption)
    plain = [
        word
        for token in caption.split()
        if not re.search(r"[\d_]|://|www\.", token) or not token.isascii()
        for word in WORD.findall(token)
        if (len(word) > 1 or not word.isascii())
        and word.lower() not in EMPTY_WORDS
        and (word not in names or word.lower() in LISTED_WORDS)
    ]
    return len(plain) >= FEWEST_PLAIN_WORDS


def without_names(caption: str) -> str:
    """For another photo, which has its own brand. A title keeps the kind of thing at its end."""
    names, words = names_in(caption), WORD.findall(caption)
    if not names:
        return caption
    kept = [word for word in words if word not in names or word.lower() in LISTED_WORDS]
    if is_title(caption):
        kept = [word for word in words[:-1] if word.lower() in LISTED_WORDS] + words[-1:]
    return " ".join(kept)


def wording(caption: str) -> str:
    """The same for captions that differ only in letter case, spacing or their last mark."""
    return " ".join(caption.casefold().split()).rstrip(" .!")
