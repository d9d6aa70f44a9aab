"""The largest study of a user's own data that this machine should finish in the time allowed.

It first gives up SigLIP for the quicker CLIP, and then photos. It never gives up the verdict.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML

from ..core.processes import own_cores
from ..encoders.feeding import single_threads
from ..pairs.sentences import pieces
from ..pairs.table import PairTable
from ..pairs.vocabulary import Vocabulary, VocabularySettings, split_words
from ..scoring.similarity import DEFAULT_ENCODER, ClipSettings
from ..study.folds import OWN_TEST, Folds
from ..study.runs import MOST_SIDE_BY_SIDE
from .release import TOP

METHODS = ["vanilla", "random", "simi", "filter"]
SEEDS = 5  # at least, and a whole number for each fold
FEWEST_PHOTOS = 200
SHARE_TO_FILL = 0.8  # of the time allowed, since the guess may be too low
LONG_WORDS = 30  # from which CIDEr is blind, if a photo has one caption
MOST_WORDS, MOST_TOKENS, BYTES_A_TOKEN = 400, 512, 3  # English has 4.5, and other languages fewer
PAIRS_FOR_EACH_COUNT = 2500  # by which the vocabulary's least count rises
USUAL_PASSES, USUAL_STEPS, FINE_TUNING_STEPS = 6, 150, 20  # the last two at least


class Encoder(NamedTuple):
    label: str
    name: str
    photo: float  # GFLOP
    caption: float
    word: float


SIGLIP = Encoder("SigLIP", DEFAULT_ENCODER, 35, 11, 0)
CLIP = Encoder("CLIP", ClipSettings().encoder, 9, 0.2, 0.08)
# The work of the captioners, in GFLOP.
SMALL_WORD, SMALL_WORD_FOR_EACH_KNOWN = 2e-3, 1.3e-6
VLM_PHOTO, VLM_WORD_LEARNT, VLM_PHOTO_CAPTIONED = 235, 0.8, 20
SHARE_OF_MATMUL_SPEED = 0.75
# What no fast device saves, in seconds.
SECONDS_TO_START, SECONDS_A_STEP, SECONDS_A_PHOTO, SECONDS_A_PAIR = 80, 0.008, 0.02, 0.006
SECONDS_TO_FINE_TUNE, SECONDS_A_STEP_OF_IT = 15, 0.2


@dataclass(frozen=True)
class Sizing:
    total_photos: int | None
    changes: dict[str, Any]  # of params.yaml, by dotted key
    summary: str
    minutes: float


class Data(NamedTuple):
    """Shares and means, which a part of the data set has too."""

    training: float  # the share of the photos, in one fold
    validation: float
    test: float
    captions: float  # of a photo
    texts: float  # distinct ones to embed, for each photo
    words: float  # of a caption
    known_words: float  # in the vocabulary of all the photos
    photos: int


def read_recipe(name: str) -> dict[str, Any]:
    """As DVC reads its -S options."""
    lines = (TOP / f"recipes/{name}.txt").read_text(encoding="utf-8").splitlines()
    pairs = (line.removeprefix("-S ").split("=") for line in lines)
    return {key: YAML(typ="rt" if "[" in text else "safe").load(text) for key, text in pairs}


def sizing_for(folds: Folds, minutes: int, pretrained: str | None = None) -> Sizing:
    changes = read_recipe("real-photos") | read_recipe(
        "pretrained" if pretrained else "from-scratch"
    )
    changes |= _for_the_captions(folds.only(0, "train"))
    data, seeds = _measured(folds), len(folds) * math.ceil(SEEDS / len(folds))
    gigaflops, batch = SHARE_OF_MATMUL_SPEED * _gigaflops(), changes["train.batch_pairs"]

    def needed(encoder: Encoder, photos: int) -> float:
        training = (_fine_tuning if pretrained else _training)(
            data, photos, batch, seeds, gigaflops
        )
        return (_preparing(data, photos, encoder, gigaflops) + training) / 60

    for encoder, photos in _studies(data.photos):
        if needed(encoder, photos) <= SHARE_TO_FILL * minutes:
            break
    pairs = photos * data.training * data.captions
    changes |= {
        "methods": YAML().load(f"[{', '.join(METHODS)}]"),
        "folds": len(folds),
        "seeds": YAML().load(str([*range(seeds)])),
        "features.encoder": encoder.name,
        "score.simi.encoder": encoder.name,
        "vocabulary.min_count": _least_count(pairs),
        "retrieval.model.architecture": "adapter",
        "retrieval.train.baseline": False,
    }
    if pretrained:
        changes["model.pretrained"] = pretrained
        changes["train.max_steps"] = max(FINE_TUNING_STEPS, math.ceil(pairs / batch))

    guess, is_part = needed(encoder, photos), photos < data.photos
    deed = f"fine-tunes {pretrained}" if pretrained else "trains a small captioner"
    some = f"{photos} of the" if is_part else "all"
    split = f"{len(folds)} rotating folds" if len(folds) > 1 else "one fixed split"
    lines = [
        f"The study {deed} on {some} {data.photos} photos, which {encoder.label} embeds.",
        f"Each of {', '.join(METHODS)} gets {seeds} runs on {split}.",
        f"It should take about {_in_words(guess)} on this machine, once the models are downloaded.",
    ]
    if guess > minutes:
        lines[-1] += f" No study with a verdict fits in {minutes}."
    if is_part:
        whole = math.ceil(needed(CLIP, data.photos) / SHARE_TO_FILL)
        lines.append(f"All photos take --minutes {whole}.")
    if "report.metric" in changes:
        lines.append("The verdict goes by `overlap`, since CIDEr is blind to one long caption.")
    return Sizing(photos if is_part else None, changes, "\n".join(lines), guess)


def _for_the_captions(training: PairTable) -> dict[str, Any]:
    """Room for the longest caption, unless that is far longer than all others."""
    captions = training.captions()
    words = np.array([len(split_words(caption)) for caption in captions])
    tokens = np.array([len(caption.encode()) for caption in captions]) / BYTES_A_TOKEN
    longest = min(words.max(), 2 * np.quantile(words, 0.99), MOST_WORDS)
    changes: dict[str, Any] = {
        "vocabulary.max_words": max(1, int(longest)),
        "model.max_tokens": int(np.clip(np.quantile(tokens, 0.99) + 8, 32, MOST_TOKENS)),
    }
    if np.median(words) >= LONG_WORDS and training.pairs["image"].value_counts().median() == 1:
        changes["report.metric"] = "overlap"
    return changes


def _least_count(pairs: float) -> int:
    return int(np.clip(round(pairs / PAIRS_FOR_EACH_COUNT), 2, 6))


def _measured(folds: Folds) -> Data:
    photos, captions = len(folds.table.images()), folds.table.captions()
    splits = [
        len(folds.only(0, own).images()) / photos for own in ("train", "val", "test", OWN_TEST)
    ]
    training = folds.only(0, "train").captions()
    settings = VocabularySettings(min_count=_least_count(len(training)), max_words=1)
    distinct = [*dict.fromkeys(captions)]
    some = distinct[:: len(distinct) // 1000 + 1]
    # A long caption is also embedded sentence by sentence.
    texts = len(distinct) * np.mean([len({caption, *pieces(caption)}) for caption in some])
    return Data(
        *(splits[0], splits[1], splits[2] + splits[3]),
        captions=len(captions) / photos,
        texts=float(texts) / photos,
        words=float(np.mean([len(split_words(caption)) for caption in some])),
        known_words=len(Vocabulary.count(training, settings)),
        photos=photos,
    )


def _studies(photos: int) -> Iterator[tuple[Encoder, int]]:
    """From the best to the quickest."""
    yield SIGLIP, photos
    yield CLIP, photos
    while photos > FEWEST_PHOTOS:
        photos = max(FEWEST_PHOTOS, int(float(f"{0.92 * photos:.2g}")))
        yield CLIP, photos


def _preparing(data: Data, photos: int, encoder: Encoder, gigaflops: float) -> float:
    """Seconds for all but the captioners. Every photo is checked, even outside the part."""
    text = encoder.caption + encoder.word * min(data.words, LONG_WORDS)
    embedding = photos * (encoder.photo + data.texts * text) / gigaflops
    checking = data.photos * SECONDS_A_PHOTO / own_cores()
    return SECONDS_TO_START + embedding + checking + photos * data.captions * SECONDS_A_PAIR


def _training(data: Data, photos: int, batch: int, seeds: int, gigaflops: float) -> float:
    """Each run has one core. Finding the budget costs about as much as four in a row."""
    steps = max(USUAL_STEPS, USUAL_PASSES * photos * data.training * data.captions / batch)
    known = data.known_words * (photos / data.photos) ** 0.3
    word = (SMALL_WORD + SMALL_WORD_FOR_EACH_KNOWN * known) * own_cores() / gigaflops
    in_a_row = 3 + len(METHODS) * math.ceil(seeds / min(own_cores(), MOST_SIDE_BY_SIDE))
    return float(in_a_row * steps * (SECONDS_A_STEP + batch * (data.words + 1) * word))


def _fine_tuning(data: Data, photos: int, batch: int, seeds: int, gigaflops: float) -> float:
    pairs = max(FINE_TUNING_STEPS * batch, photos * data.training * data.captions)
    learning = pairs * data.words * VLM_WORD_LEARNT
    captioning = photos * (4 * data.validation + 2 * data.test) * VLM_PHOTO_CAPTIONED
    launching = SECONDS_TO_FINE_TUNE + pairs / batch * SECONDS_A_STEP_OF_IT
    run = (learning + captioning) / gigaflops + launching
    return photos * VLM_PHOTO / gigaflops + seeds * len(METHODS) * run


def _in_words(minutes: float) -> str:
    return f"{max(2, round(minutes))} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"


def _gigaflops() -> float:
    """Of all cores, each by itself as in embedding, and beside any other work on the machine."""
    import torch

    from ..core.hardware import best_device, fastest_dtype

    side, threads = (512, own_cores()) if best_device().type == "cpu" else (4096, 1)
    matrix = torch.ones(side, side, device=best_device(), dtype=fastest_dtype(best_device()))

    def products_a_second(seconds: float) -> float:
        started, done = time.perf_counter(), 0
        while (taken := time.perf_counter() - started) < seconds:
            (matrix @ matrix)[0, 0].item()  # which waits for a GPU
            done += 1
        return done / taken

    with single_threads(threads) as pool:
        # The best of several, since the first is slow and a short disturbance would halve one.
        rates = [sum(pool.map(products_a_second, [0.2] * threads)) for _ in range(5)]
    return 2e-9 * side**3 * max(rates)
