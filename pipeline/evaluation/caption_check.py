"""What is wrong with a set of captions, which their score alone would hide."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os.path import commonprefix
from statistics import fmean, median
from typing import NamedTuple

from ..core.errors import printable
from ..core.scripts import IDEOGRAPHS, RUN, is_unspaced
from .references import LENGTH_DEVIATION

NOTABLE_SHARE, MOST = 0.1, 0.8  # of one seed's captions
LONGEST_PHRASE, REPEATS = 40, 3  # words, and times in a row. People too write a word twice
MOST_COMMON = 3
PHOTOS_FOR_EACH_COMMON = 10  # so that a few photos of one thing may have one caption
FEWEST_PHOTOS = 4  # where the references can show that they differ
RUNAWAY_WORDS, RUNAWAY_FACTOR = 60, 5
SHORTEST_OPENING = 3  # words
LEAST_KEPT, LEAST_KEPT_OF_THE_BEST = 0.5, 0.7  # of CIDEr, after its penalty for length
LONGEST_QUOTE = 80
COLLAPSES = ("empty", "looping", "same")
_WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\s{IDEOGRAPHS}.,;:!?\u3001\u3002\uff0c]+")

Words = tuple[str, ...]


class Fault(NamedTuple):
    kind: str  # a key of KINDS, or "length"
    text: str  # whole sentences, which name the methods
    collapsed: tuple[str, ...] = ()  # the methods of whose captions it spoils most


class _Text:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def words(self) -> Words:
        return tuple(_WORD.findall(self.text.lower()))

    @cached_property
    def length(self) -> int:
        """Nearly as the metrics count it, where only spaces part words."""
        return sum(any(map(str.isalnum, word)) for word in self.text.split())

    @cached_property
    def loop(self) -> str:
        """A quote of the first phrase that it repeats over and over, if any."""
        words = self.words
        if len(words) - len(set(words)) < REPEATS - 1:
            return ""
        for size in range(1, min(LONGEST_PHRASE, len(words) // REPEATS) + 1):
            equal = bytes(one == other for one, other in zip(words, words[size:], strict=False))
            if (start := equal.find(b"\1" * size * (REPEATS - 1))) >= 0:
                places = [word.span() for word in _WORD.finditer(self.text)]
                end = places[start + size * REPEATS - 1][1]
                return _quoted(self.text, places[start][0] if end > LONGEST_QUOTE else 0, end)
        return ""


class _Photo(NamedTuple):
    caption: _Text
    references: Sequence[_Text]  # empty where they are not known


Seed = Sequence[_Photo]
Quotes = list[str]  # one for each faulty caption, which shows the fault


def caption_faults(
    runs: Mapping[str, Sequence[Mapping[str, str]]],
    references: Mapping[str, Sequence[str]] | None = None,
) -> list[Fault]:
    """`runs` has each method's seeds, and each seed its photos' captions. A lone method may be "".

    Each seed is judged by itself, so that sound ones do not hide it, and all are counted.
    """
    true = {image: [*map(_Text, texts)] for image, texts in (references or {}).items()}
    methods = {
        name: [[_Photo(_Text(t), true.get(i, ())) for i, t in own.items()] for own in seeds if own]
        for name, seeds in runs.items()
    }
    faults = []
    for kind, (find, what, advice) in KINDS.items():
        if references is None and kind in ("unreadable", "unspaced"):  # no metric will read them
            continue
        found = {name: [q for seed in own for q in find(seed)] for name, own in methods.items()}
        if found := {name: quotes for name, quotes in found.items() if quotes}:
            counts = " and ".join(
                f"{len(quotes)} of {sum(map(len, methods[name]))} captions{_of(name)}"
                for name, quotes in found.items()
            )
            quote = next(iter(found.values()))[0]
            example = f", such as {printable(quote)}" if quote else ""
            spoilt = [name for name in found if 2 * len(found[name]) > sum(map(len, methods[name]))]
            collapsed = (*spoilt,) if kind in COLLAPSES else ()
            faults.append(Fault(kind, f"{counts} {what}{example}. {advice}", collapsed))
    return faults + _length_faults(methods)


def _of(name: str) -> str:
    return f" of {printable(name)}" if name else ""


def _quoted(text: str, start: int = 0, end: int = 0) -> str:
    end = min(max(end, start + LONGEST_QUOTE), start + 10 * LONGEST_QUOTE)
    return f'"{"..." * (start > 0)}{text[start:end]}{"..." * (end < len(text))}"'


def _notable(quotes: Quotes, seed: Seed, share: float = NOTABLE_SHARE) -> Quotes:
    return quotes if len(quotes) >= share * len(seed) else []


def _blank(seed: Seed) -> Quotes:
    texts = (photo.caption.text.strip() for photo in seed)
    return [text and _quoted(text) for text in texts if not any(map(str.isalnum, text))]


def _empty(seed: Seed) -> Quotes:
    return _notable(_blank(seed), seed)


def _few_empty(seed: Seed) -> Quotes:
    return [] if _empty(seed) else _blank(seed)


def _looping(seed: Seed) -> Quotes:
    """Unless its references do too, as a list of measurements may."""
    loops = [own.loop for own, true in seed if own.loop and not any(text.loop for text in true)]
    return _notable(loops, seed)


def _same(seed: Seed) -> Quotes:
    has_references = all(photo.references for photo in seed)
    allowed = len(seed) // PHOTOS_FOR_EACH_COMMON or has_references * (len(seed) >= FEWEST_PHOTOS)
    counts = Counter(photo.caption.words for photo in seed if photo.caption.words)
    for number in range(1, min(MOST_COMMON, allowed) + 1):
        common = [words for words, _ in counts.most_common(number)]
        photos = [photo for words in common for photo in seed if photo.caption.words == words]
        if len(photos) >= MOST * len(seed):
            is_right = has_references and _deserving(photos, common) >= MOST * len(photos)
            return [] if is_right else [_quoted(photo.caption.text) for photo in photos]
    return []


def _deserving(photos: Seed, common: Sequence[Words]) -> int:
    """How many photos so few captions suit: their references are as few, or are told apart."""
    left = [{reference.words for reference in photo.references} for photo in photos]
    for _ in common:
        for sentence, _count in Counter(words for own in left for words in own).most_common(1):
            left = [own for own in left if sentence not in own]

    def fits_best(photo: _Photo) -> bool:
        true = {word for reference in photo.references for word in reference.words}
        fits = {words: fmean(word in true for word in words) for words in common}
        return fits.pop(photo.caption.words) > max(fits.values(), default=math.inf)

    return max(len(photos) - len(left), sum(map(fits_best, photos)))


def _runaway(seed: Seed) -> Quotes:
    usual, is_said = median(len(photo.caption.words) for photo in seed), bool(_looping(seed))
    quotes = []
    for caption, references in seed:
        longest = max([usual, *(len(reference.words) for reference in references)])
        is_long = len(caption.words) > max(RUNAWAY_WORDS, RUNAWAY_FACTOR * longest)
        if is_long and not (is_said and caption.loop):
            end = _quoted(caption.text, max(0, len(caption.text) - LONGEST_QUOTE))
            quotes.append(f"one of {len(caption.words):,} words that ends {end}")
    return quotes


def _opening(seed: Seed) -> Quotes:
    """A whole sentence or label before every caption, which no reference has."""
    texts = [photo.caption.text for photo in seed if photo.caption.words]
    if len(set(texts)) < FEWEST_PHOTOS or not all(photo.references for photo in seed):
        return []
    shared = commonprefix(texts)  # noqa: RUF071 (these are no paths)
    opening = re.match(r"(?s).*[.?:\n]", shared)
    if not opening or len(words := _Text(opening[0]).words) < SHORTEST_OPENING:
        return []
    phrase = " ".join(words)
    is_true = any(phrase in " ".join(own.words) for photo in seed for own in photo.references)
    return [] if is_true else [_quoted(opening[0].strip())] * len(texts)


def _with_text(seed: Seed, is_faulty: Callable[[_Text], bool]) -> Quotes:
    """For each photo, its caption or else a reference."""
    found = (next(filter(is_faulty, (own.caption, *own.references)), None) for own in seed)
    return [_quoted(own.text) for own in found if own]


def _unreadable(seed: Seed) -> Quotes:
    def loses_letters(own: _Text) -> bool:
        # The tokenizer knows only the letters of Unicode's first plane.
        return not own.text.isascii() and any(c > "\uffff" and c.isalpha() for c in own.text)

    return _with_text(seed, loses_letters)


def _unspaced(seed: Seed) -> Quotes:
    """Among spaced text, a few captions are one long word."""
    return _notable(_with_text(seed, lambda own: is_unspaced(own.text)), seed)


def _spaced_otherwise(seed: Seed) -> Quotes:
    def is_by_character(texts: Iterable[_Text]) -> bool | None:
        sizes = [len(run) for own in texts for run in RUN.findall(own.text)]
        return fmean(sizes) < 1.05 if len(sizes) >= len(seed) else None

    own = is_by_character(photo.caption for photo in seed)
    theirs = is_by_character(text for photo in seed for text in photo.references)
    if None in (own, theirs) or own == theirs or _unspaced(seed):
        return []
    return [
        f"{_quoted(caption.text)} beside {_quoted(references[0].text)}"
        for caption, references in seed
        if references and RUN.search(caption.text)
    ]


def _foreign(seed: Seed) -> Quotes:
    true = {word for photo in seed for own in photo.references for word in own.words}
    known = [[word in true for word in photo.caption.words] for photo in seed]
    quotes = [
        _quoted(photo.caption.text)
        for photo, own in zip(seed, known, strict=True)
        if len(own) >= SHORTEST_OPENING and sum(own) <= NOTABLE_SHARE * len(own)
    ]
    return _notable(quotes, seed, 0.5) if true and len(seed) >= FEWEST_PHOTOS else []


_UNTRAINED = "The model may need more training pairs or steps, or be unfit for these photos."
# How each kind is found, what its captions do, and what follows.
KINDS: dict[str, tuple[Callable[[Seed], Quotes], str, str]] = {
    "empty": (_empty, "are empty", "Each scores 0. The model may have failed, or been cut off."),
    "few-empty": (_few_empty, "have no word", "Such an empty caption scores 0."),
    "looping": (_looping, "repeat a word or phrase over and over", _UNTRAINED),
    "same": (_same, "are the same few, whatever the photo", _UNTRAINED),
    "runaway": (
        _runaway,
        "run on far beyond the others",
        "BLEU counts all captions' words together, so one of these can ruin it.",
    ),
    "opening": (
        _opening,
        "begin with words that no reference has",
        "If those are the prompt, save the model's answer alone.",
    ),
    "unreadable": (
        _unreadable,
        "or their references have letters that the metrics drop",
        "The scores say nothing about words in that script.",
    ),
    "unspaced": (
        _unspaced,
        "or their references have text without spaces between its words",
        "The metrics take each run for one word, so put spaces in first.",
    ),
    "spaced-otherwise": (
        _spaced_otherwise,
        "are divided otherwise than their references, by characters or by words",
        "The metrics compare what lies between spaces, so divide both alike.",
    ),
    "foreign": (
        _foreign,
        "have hardly a word that any reference has",
        "They may be in another language.",
    ),
}


def _length_faults(methods: Mapping[str, Sequence[Seed]]) -> list[Fault]:
    """CIDEr multiplies each photo's score by a bell curve of the gap in words."""
    lengths = {
        name: [
            (caption.length, reference.length)
            for seed in seeds
            for caption, references in seed
            for reference in references
            if caption.length
        ]
        for name, seeds in methods.items()
    }
    kept = {
        name: fmean(math.exp(-(((own - true) / LENGTH_DEVIATION) ** 2) / 2) for own, true in both)
        for name, both in lengths.items()
        if both
    }
    least = max(LEAST_KEPT, LEAST_KEPT_OF_THE_BEST * max(kept.values(), default=0))
    parts = {
        name: f"{share:.0%} of the score{_of(name)} ({fmean(own for own, _ in lengths[name]):.0f} "
        f"words a caption, and {fmean(true for _, true in lengths[name]):.0f} a reference)"
        for name, share in kept.items()
        if share < least
    }
    text = (
        "Length decides CIDEr here. Its penalty for a caption that is shorter or longer than its "
        f"reference leaves only {' and '.join(parts.values())}. Look at ROUGE-L too."
    )
    return [Fault("length", text)] if parts else []
