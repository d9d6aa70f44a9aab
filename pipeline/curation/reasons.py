"""What can be wrong with a pair, in the words of the findings, and what is then done."""

from typing import NamedTuple

KEEP, REVIEW, DROP, MOVE = ACTIONS = ("keep", "review", "drop", "move")


class Reason(NamedTuple):
    action: str
    text: str


FINE = Reason(KEEP, "")
MISSING = Reason(DROP, "the photo is missing")
BROKEN = Reason(DROP, "the photo is broken")
EMPTY = Reason(DROP, "the caption is empty")
FLAGGED = Reason(DROP, "the file itself marks the caption as rejected or canned")
AMBIGUOUS = Reason(REVIEW, "the name fits several photos")
UNSUPPORTED = Reason(REVIEW, "the photo is of a kind that simicl cannot open")
FILE_NAME = Reason(DROP, "the caption is a file name, an address or a number")
BOILERPLATE = Reason(DROP, "the same text is on many unrelated photos")
SHIFTED = Reason(MOVE, "the caption belongs to a nearby row's photo")
MISMATCH = Reason(DROP, "the caption does not describe this photo")
REPEATED = Reason(DROP, "the pair repeats an earlier one")
VAGUE = Reason(REVIEW, "the caption would fit almost any photo")
SENTENCE = Reason(REVIEW, "one sentence may not fit the photo")
DETAIL = Reason(REVIEW, "a detail of the caption may be wrong")
WEAK = Reason(REVIEW, "the caption fits the photo poorly")
FOREIGN = Reason(REVIEW, "the caption is in a language that the model may not know")
LEAKED = Reason(REVIEW, "the photo is a copy of one in another split")
COPY = Reason(REVIEW, "the photo is a copy of an earlier one")
DECIDED = "you decided so"
