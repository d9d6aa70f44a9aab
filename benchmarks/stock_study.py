"""The study as a careful user would script it: open_clip, nn.Transformer and pycocoevalcap.

python -m benchmarks.stock_study CAPTIONS.csv VECTORS.pt STEPS

It has simicl's sizes, folds, noise and number of validations, and uses all cores. The vectors are
kept in VECTORS.pt. It computes no baselines and writes no report.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import open_clip
import pandas as pd
import torch
import typer
from PIL import Image
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from scipy.stats import ttest_rel
from torch import Tensor, nn
from torch.nn import functional

WIDTH, BATCH, BUCKETS, FOLDS, VALIDATIONS, BEAM, NOISE = 128, 50, 3, 5, 10, 3, 0.4
PAD, START, END, UNKNOWN = range(4)
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@torch.no_grad()
def embed(photos: list[Path], texts: list[str], weights: str) -> tuple[Tensor, Tensor]:
    model, _, preprocess = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", weights)
    model, tokenizer = model.to(DEVICE).eval(), open_clip.get_tokenizer("ViT-B-32-quickgelu")
    pixels = (
        torch.stack([preprocess(Image.open(photo)) for photo in photos[at : at + 32]])
        for at in range(0, len(photos), 32)
    )
    return (
        torch.cat([model.encode_image(batch.to(DEVICE)) for batch in pixels]),
        torch.cat([model.encode_text(batch.to(DEVICE)) for batch in tokenizer(texts).split(64)]),
    )


class Captioner(nn.Module):
    def __init__(self, known: int, longest: int) -> None:
        super().__init__()
        self.longest, self.photo = longest, nn.Linear(512, WIDTH)
        self.words, self.positions = nn.Embedding(known, WIDTH), nn.Embedding(longest + 1, WIDTH)
        self.layer = nn.TransformerDecoderLayer(
            WIDTH, 4, 2 * WIDTH, batch_first=True, norm_first=True
        )
        self.output = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, known))

    def forward(self, vectors: Tensor, words: Tensor) -> Tensor:
        causal = nn.Transformer.generate_square_subsequent_mask(words.shape[1], DEVICE)
        x = self.words(words) + self.positions.weight[: words.shape[1]]
        states: Tensor = self.layer(x, self.photo(vectors)[:, None], causal, tgt_is_causal=True)
        return states

    @torch.no_grad()
    def search(self, vectors: Tensor, beam: int) -> list[list[int]]:
        words = torch.full((len(vectors), 1, 1), START, device=DEVICE)
        scores = torch.zeros(len(vectors), 1, device=DEVICE)
        while words.shape[2] <= self.longest and not (ended := words[..., -1] == END).all():
            states = self(vectors.repeat_interleave(words.shape[1], 0), words.flatten(0, 1))
            following = self.output(states[:, -1]).log_softmax(-1).view(*ended.shape, -1)
            following[ended] = -torch.inf
            following[ended, END] = 0
            scores, chosen = (scores[..., None] + following).flatten(1).topk(beam)
            parents, last = chosen // following.shape[2], chosen % following.shape[2]
            words = torch.cat([words.take_along_dim(parents[..., None], 1), last[..., None]], 2)
        return words[:, 0].tolist()


def run(
    train: pd.DataFrame, held_out: list[pd.DataFrame], vectors: Tensor, buckets: int, steps: int
) -> float:
    """`train` is in its order. Returns the test CIDEr."""
    counts = Counter(word for text in train["text"] for word in text.split())
    names = [""] * 4 + [word for word, count in counts.items() if count > 1]
    number = {word: at for at, word in enumerate(names)}
    rows = [[START, *(number.get(w, UNKNOWN) for w in text.split()), END] for text in train["text"]]
    tokens = nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], batch_first=True).to(DEVICE)
    photos, lengths = torch.tensor(train["photo"].tolist()), np.array([*map(len, rows)])
    vectors = (vectors - vectors[photos].mean(0)) / vectors[photos].std(0)
    model = Captioner(len(names), tokens.shape[1] - 2).to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)

    def captioned(pairs: pd.DataFrame, beam: int) -> tuple[dict[int, list[str]], ...]:
        truths = {own["photo"].iloc[0]: list(own["text"]) for _, own in pairs.groupby("photo")}
        found = model.eval().search(vectors[list(truths)], beam)
        texts = ([" ".join(names[w] for w in own if w > UNKNOWN)] for own in found)
        return truths, dict(zip(truths, texts, strict=True))

    for step in range(1, steps + 1):
        active = len(rows) * min(buckets, 1 + 2 * buckets * step // steps) // buckets
        batch = np.random.randint(active, size=BATCH)
        words = tokens[batch, : lengths[batch].max()]
        logits = model.output(model.train()(vectors[photos[batch]], words[:, :-1]))
        loss = functional.cross_entropy(
            logits.flatten(0, 1), words[:, 1:].ravel(), ignore_index=PAD
        )
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.param_groups[0]["lr"] = 0.006 * min(step / 20, 1, 2 - 2 * (step - 1) / steps)
        optimiser.step()
        optimiser.zero_grad()
        if step % (steps // VALIDATIONS) == 0:
            Cider().compute_score(*captioned(held_out[0], 1))
    tested = captioned(held_out[1], BEAM)
    Bleu().compute_score(*tested, verbose=0)
    Rouge().compute_score(*tested)
    return 100 * float(Cider().compute_score(*tested)[0])


def main(file: Path, stored: Path, steps: int, weights: str = "openai") -> None:
    pairs, rng = pd.read_csv(file), np.random.default_rng(0)
    pairs["photo"], photos = pairs["image"].factorize()
    pairs["said"], captions = pairs["caption"].factorize()
    pairs["text"] = [" ".join(re.findall(r"\w+", text.lower())) for text in pairs["caption"]]
    if not stored.is_file():
        paths = [file.parent / "images" / name for name in photos]
        torch.save(embed(paths, list(captions), weights), stored)
    vectors, texts = torch.load(stored)
    part = rng.permutation(len(photos))[pairs["photo"]] % (2 * FOLDS)

    scores = []
    for fold in range(FOLDS):
        is_tested, is_validated = part // 2 == fold, part == 2 * (fold + 1) % (2 * FOLDS)
        train = pairs[~is_tested & ~is_validated].sample(frac=1, random_state=fold)
        wrong = int(NOISE * len(train))
        source = train.iloc[np.r_[np.roll(np.arange(wrong), 1), wrong : len(train)]]
        train = train.assign(said=source["said"].array, text=source["text"].array)
        cosines = torch.cosine_similarity(vectors[list(train.photo)], texts[list(train.said)])
        easy_first = train.iloc[cosines.argsort(descending=True).tolist()]
        plans = {"vanilla": (train, 1), "random": (train.sample(frac=1), BUCKETS)}
        plans |= {"simi": (easy_first, BUCKETS), "filter": (easy_first[:-wrong], 1)}
        held_out = [pairs[is_validated], pairs[is_tested]]
        scores.append({m: run(own, held_out, vectors, n, steps) for m, (own, n) in plans.items()})
    table = pd.DataFrame(scores)
    for method in table.columns[1:]:
        low, high = ttest_rel(table[method], table["vanilla"]).confidence_interval()
        print(f"{method}: {table[method].mean():.1f}, against vanilla {low:+.1f} to {high:+.1f}")
    print(f"vanilla: {table['vanilla'].mean():.1f}")


if __name__ == "__main__":
    typer.run(main)
