"""What a user would write to score pairs, in batches of 32 and with torch's own use of all cores.

python -m benchmarks.stock_scoring transformers DTYPE DEVICE FOLDER_OF_SHARDS MODEL
python -m benchmarks.stock_scoring open_clip DTYPE DEVICE CSV FOLDER_OF_PHOTOS
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import torch
from PIL import Image

BATCH = 32


def with_transformers(dtype: str, device: str, folder: str, name: str) -> None:
    import webdataset
    from transformers import AutoModel, AutoProcessor

    model = AutoModel.from_pretrained(name, dtype=dtype).to(device)
    processor = AutoProcessor.from_pretrained(name)
    shards = sorted(map(str, Path(folder).glob("*.tar")))
    pairs = webdataset.WebDataset(shards, shardshuffle=False).decode("pil").to_tuple("jpg", "txt")
    for photos, captions in pairs.batched(BATCH):
        inputs = processor(
            images=list(photos),
            text=list(captions),
            padding="max_length",
            truncation=True,
            return_tensors="pt",
        )
        output = model(**inputs.to(device, model.dtype))
        print(*(output.image_embeds * output.text_embeds).sum(1).tolist(), sep="\n")


def with_open_clip(dtype: str, device: str, file: str, folder: str) -> None:
    """Each photo is embedded once for all its captions."""
    import open_clip

    name = "ViT-B-32-quickgelu"
    model, prepare = open_clip.create_model_from_pretrained(name, "openai", device=device)
    model, tokenizer, captions = model.eval(), open_clip.get_tokenizer(name), defaultdict(list)
    with Path(file).open(encoding="utf-8", newline="") as rows:
        for row in csv.DictReader(rows):
            captions[row["image"]].append(row["caption"])
    images = list(captions)
    for start in range(0, len(images), BATCH):
        some = images[start : start + BATCH]
        pixels = torch.stack([prepare(Image.open(Path(folder, image))) for image in some])
        owners = [number for number, image in enumerate(some) for _ in captions[image]]
        tokens = tokenizer([text for image in some for text in captions[image]]).to(device)
        with torch.autocast(torch.device(device).type, torch.bfloat16, dtype == "bfloat16"):
            photos = model.encode_image(pixels.to(device), normalize=True)
            texts = [model.encode_text(own, normalize=True) for own in tokens.split(BATCH)]
        print(*(photos[owners] * torch.cat(texts)).sum(1).tolist(), sep="\n")


if __name__ == "__main__":
    with torch.inference_mode():
        {"transformers": with_transformers, "open_clip": with_open_clip}[sys.argv[1]](*sys.argv[2:])
