"""pycocoevalcap's tokenisation (Stanford's PTB rules, lower case, no punctuation) without Java.

The result never holds a line break or `|||`, either of which would corrupt METEOR's input.
"""

import re

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

_PLAIN_FORMS = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2013": " ", "\u2014": " "}
    | {"\u2026": " "}
)
_ABBREVIATIONS = "mr|mrs|ms|dr|st|mt|jr|sr|ave|blvd|rd|ft|etc|vs|inc|co|corp|ltd|bros"
_CLITIC = r"'(?:s|m|d|re|ve|ll)\b"
_TOKEN = re.compile(
    rf"""
      (?:[a-z]\.){{2,}}(?!\w)               # u.s.
    | (?:{_ABBREVIATIONS}|[a-z])\.(?!\w)    # mr.  and the initial in  john f. kennedy
    | [a-z]+(?=n't\b) | n't\b               # is n't
    | can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b)
    | {_CLITIC} | 'n'|'n\b | '[2-9]0s
    | \d*(?:[.,:]\d+)+(?:-\w+)*             # 2.5  10,000  3:30
    | [a-z][a-z\d]*(?:[.!?][a-z][a-z\d]*)+  # flickr.com
    | (?:[dol]'(?=\w\w))?\w+(?:[-/](?:[dol]'(?=\w\w))?\w+)*  # o'clock  t-shirt  and/or
    | [?!]+ | \#[a-z]+ | \S
    """,
    re.VERBOSE,
)
# pycocoevalcap lists these in capitals, but lowers the text first, so they count as words.
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_DROPPED = {*PUNCTUATIONS, '"'}


def tokenize(caption: str) -> str:
    tokens = _TOKEN.findall(caption.lower().translate(_PLAIN_FORMS))
    return " ".join(_BRACKETS.get(token, token) for token in tokens if token not in _DROPPED)
