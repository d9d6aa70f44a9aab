"""The paper's CLIP beside stock scripts: `score` against open_clip, `clean --fast` against SigLIP.

python -m benchmarks.clip [--photos 280]

Each command runs whole, on all cores and with an empty store, on Flickr8k's validation photos.
`score` gets five captions a photo. `clean` gets shards with one, of which a tenth are swapped.
"""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from simicl.encoders.cached import CachedEncoder
from simicl.scoring.similarity import FAST_ENCODER

from .shards import SIMICL, against_a_stock_script, flickr_captions, flickr_pairs, side_by_side


def against_open_clip(folder: Path, count: int) -> dict[str, Any]:
    captions, file = flickr_captions(count), folder / "captions.csv"
    rows = [(photo.name, text) for photo, texts in captions.items() for text in texts]
    pd.DataFrame(rows, columns=["image", "caption"]).to_csv(file, index=False)
    images = next(iter(captions)).parent
    score = [*SIMICL, "score", file, "--images", images, "--method", "simi-clip"]
    score += ["-o", folder / "scores.parquet"]
    return {"pairs": len(rows)} | side_by_side(
        score, folder / "for-score", "open_clip", file, images
    )


def main(photos: Annotated[int, typer.Option(min=1, max=1000)] = 280) -> None:
    CachedEncoder(FAST_ENCODER)  # so that no run waits for the download
    with tempfile.TemporaryDirectory() as folder:
        results = {
            "score": against_open_clip(Path(folder), photos),
            "clean --fast": against_a_stock_script(Path(folder), flickr_pairs(photos), "--fast"),
        }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    typer.run(main)
