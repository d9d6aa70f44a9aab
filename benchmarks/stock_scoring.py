"""What a user would write to score shards: webdataset, and transformers in batches of 32.

python -m benchmarks.stock_scoring FOLDER MODEL DTYPE DEVICE
"""

import sys
from pathlib import Path

import torch
import webdataset
from transformers import AutoModel, AutoProcessor


@torch.inference_mode()
def main(folder: str, name: str, dtype: str, device: str) -> None:
    model = AutoModel.from_pretrained(name, dtype=dtype).to(device)
    processor = AutoProcessor.from_pretrained(name)
    shards = sorted(map(str, Path(folder).glob("*.tar")))
    pairs = webdataset.WebDataset(shards, shardshuffle=False).decode("pil").to_tuple("jpg", "txt")
    for photos, captions in pairs.batched(32):
        inputs = processor(
            images=list(photos),
            text=list(captions),
            padding="max_length",
            truncation=True,
            return_tensors="pt",
        )
        output = model(**inputs.to(device, model.dtype))
        print(*(output.image_embeds * output.text_embeds).sum(1).tolist(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
