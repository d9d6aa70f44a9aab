"""What can be wrong with a pair, in the words of the findings, and what is then done."""

from typing import NamedTuple

KEEP, REVIEW, DROP, MOVE = ACTIONS = ("keep", "review", "drop", "move")
REWRITE = "rewrite"  # in the place of a drop, whose reason it keeps


class Reason(NamedTuple):
    action: str
    code: str  # for programs, so it never changes
    text: str


FINE = Reason(KEEP, "", "")
DECIDED = Reason(KEEP, "decided", "you decided so")  # with the action that the user chose
TEXT_ONLY = Reason(KEEP, "text-only", "the record has no photo, and is no pair")

MISSING = Reason(DROP, "missing", "the photo is missing")
BROKEN = Reason(DROP, "broken", "the photo is broken")
EMPTY = Reason(DROP, "empty", "the caption is empty")
FLAGGED = Reason(DROP, "flagged", "the file itself marks the caption as rejected or canned")
FILE_NAME = Reason(DROP, "file-name", "the caption is a file name")
BOILERPLATE = Reason(DROP, "boilerplate", "a web page's text is on many unrelated photos")
MISMATCH = Reason(DROP, "mismatch", "the caption does not describe this photo")
REPEATED = Reason(DROP, "repeated", "the row repeats an earlier one in every cell")
SHIFTED = Reason(MOVE, "shifted", "the caption belongs to a nearby row's photo")

# What simicl cannot read or judge.
AMBIGUOUS = Reason(REVIEW, "ambiguous", "the name fits several photos")
UNREADABLE = Reason(REVIEW, "unreadable", "simicl cannot read the photo")
NO_PHOTO = Reason(REVIEW, "no-photo", "the row names no photo")
ANSWER = Reason(REVIEW, "answer", "the text answers a question, so simicl cannot judge it")
SEVERAL_PHOTOS = Reason(REVIEW, "several-photos", "the record has several photos")
UNJUDGED = Reason(REVIEW, "unjudged", "the server gave no second opinion of the pair")
FOREIGN = Reason(REVIEW, "foreign", "the caption is in a language that the model may not know")

# What it doubts.
PLACEHOLDER = Reason(REVIEW, "placeholder", "the caption looks like a placeholder or a file name")
MARKUP = Reason(REVIEW, "markup", "the caption holds HTML")
SHARED = Reason(REVIEW, "shared", "the same text is on many unrelated photos")
VAGUE = Reason(REVIEW, "vague", "the caption would fit almost any photo")
RIVAL = Reason(REVIEW, "rival", "another word would fit the photo better")
SENTENCE = Reason(REVIEW, "sentence", "one sentence may not fit the photo")
DETAIL = Reason(REVIEW, "detail", "a detail of the caption may be wrong")
WEAK = Reason(REVIEW, "weak", "the caption fits the photo poorly")
LIKE_DROPPED = Reason(REVIEW, "like-dropped", "the pair is like others that you dropped or edited")
TWIN = Reason(REVIEW, "twin", "you dropped the same caption in another row")
PART = Reason(REVIEW, "part", "the line looks wrong, but may be part of a longer text")
LEAKED = Reason(REVIEW, "leaked", "the photo is in several splits")
SIMILAR = Reason(REVIEW, "similar", "the pair is like an earlier one, but not the same")
LISTED = Reason(REVIEW, "listed", "the photo is in the reference file too")
COPY = Reason(REVIEW, "copy", "the photo is a copy of an earlier one")
