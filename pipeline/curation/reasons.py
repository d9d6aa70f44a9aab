"""What can be wrong with a pair, in the words of the findings, and what is then done."""

from typing import NamedTuple

KEEP, REVIEW, DROP, MOVE = ACTIONS = ("keep", "review", "drop", "move")


class Reason(NamedTuple):
    action: str
    code: str  # for programs, so it never changes
    text: str


FINE = Reason(KEEP, "", "")
MISSING = Reason(DROP, "missing", "the photo is missing")
BROKEN = Reason(DROP, "broken", "the photo is broken")
EMPTY = Reason(DROP, "empty", "the caption is empty")
FLAGGED = Reason(DROP, "flagged", "the file itself marks the caption as rejected or canned")
AMBIGUOUS = Reason(REVIEW, "ambiguous", "the name fits several photos")
UNREADABLE = Reason(REVIEW, "unreadable", "simicl cannot read the photo")
FILE_NAME = Reason(DROP, "file-name", "the caption is a file name, an address or a number")
BOILERPLATE = Reason(DROP, "boilerplate", "the same text is on many unrelated photos")
SHIFTED = Reason(MOVE, "shifted", "the caption belongs to a nearby row's photo")
MISMATCH = Reason(DROP, "mismatch", "the caption does not describe this photo")
REPEATED = Reason(DROP, "repeated", "the pair repeats an earlier one")
VAGUE = Reason(REVIEW, "vague", "the caption would fit almost any photo")
SENTENCE = Reason(REVIEW, "sentence", "one sentence may not fit the photo")
DETAIL = Reason(REVIEW, "detail", "a detail of the caption may be wrong")
WEAK = Reason(REVIEW, "weak", "the caption fits the photo poorly")
FOREIGN = Reason(REVIEW, "foreign", "the caption is in a language that the model may not know")
LEAKED = Reason(REVIEW, "leaked", "the photo is a copy of one in another split")
COPY = Reason(REVIEW, "copy", "the photo is a copy of an earlier one")
DECIDED = Reason(KEEP, "decided", "you decided so")  # with the action that the user chose
