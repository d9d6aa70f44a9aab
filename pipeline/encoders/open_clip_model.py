"""A frozen open_clip model: a name with a tag or a weights file, or a folder or repository."""

import json
import threading
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import open_clip
import torch
from PIL.Image import Image

from ..core.errors import InputError
from ..core.files import file_digest, text_digest
from ..core.hardware import best_device, mixed_precision, to_device
from .checkpoints import checkpoint_digest, checkpoint_folder, downloading, hub_commit
from .loading import photo_arrays, reading
from .open_clip_weights import Weights
from .store import Arrays

CONFIG_FILE = "open_clip_config.json"


def find_weights(model: str, pretrained: str) -> Weights:
    if (architecture := model.replace("/", "-")) in open_clip.list_models():
        return _built_in(architecture, pretrained)
    if "/" not in model and not Path(model).is_dir():
        like = get_close_matches(model, open_clip.list_models(), cutoff=0)
        raise InputError(f"open_clip has no model {model!r}. The nearest: {', '.join(like)}.")
    folder = checkpoint_folder(model)
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"The model {model!r} has no {CONFIG_FILE}.")
    return Weights(f"local-dir:{folder}", checkpoint_digest(folder), commit=hub_commit(folder))


def _built_in(model: str, pretrained: str) -> Weights:
    if tag := open_clip.get_pretrained_cfg(model, pretrained):
        with downloading(f"{model}'s weights {pretrained!r}"):
            file = Path(open_clip.download_pretrained(tag))
    elif (file := Path(pretrained).expanduser()).is_file():
        pretrained = str(file)
    else:
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(model)) or "none"
        raise InputError(
            f"{pretrained!r} is neither a file nor a tag of {model}. Its tags: {tags}."
        )
    recipe = json.dumps([open_clip.get_model_config(model), tag, file_digest(file)], sort_keys=True)
    # open_clip only warns when OpenAI's weights meet the wrong GELU.
    quick_gelu = tag.get("quick_gelu", False)
    return Weights(model, text_digest(recipe), pretrained, quick_gelu, file=str(file))


def open_clip_overflow(weights: Weights) -> Callable[[Sequence[str]], list[bool]]:
    """Its tokenizers only cut and pad, so a caption is cut if one more place gets a token."""
    with reading(weights.model, "open_clip"):
        tokenizer = open_clip.get_tokenizer(weights.model)
    longer = tokenizer.context_length + 1
    padding = tokenizer([""], longer)[0, -1]
    return lambda captions: (tokenizer(list(captions), longer)[:, -1] != padding).tolist()


def _is_causal(tower: Any) -> bool:
    """Whether it reads a caption at its end token, which sees nothing that follows."""
    pooling = getattr(tower, "text_pool_type", getattr(tower, "pool_type", None))
    is_plain = getattr(tower, "cls_emb", None) is None and pooling == "argmax"
    return is_plain and getattr(tower, "attn_mask", None) is not None


def _causal_text(tower: Any, tokens: torch.Tensor) -> torch.Tensor:
    """What `encode_text` gives, without the padding, and with a last feedforward of one token."""
    ends = tokens.argmax(1)
    length, read = int(ends.max()) + 1, (torch.arange(len(ends), device=ends.device), ends)
    x = tower.token_embedding(tokens[:, :length]) + tower.positional_embedding[:length]
    *blocks, last = tower.transformer.resblocks
    mask = tower.attn_mask[:length, :length]
    for block in blocks:
        x = block(x, attn_mask=mask)
    if type(last) is open_clip.transformer.ResidualAttentionBlock:
        x = (x + last.ls_1(last.attention(last.ln_1(x), attn_mask=mask)))[read]
        x = x + last.ls_2(last.mlp(last.ln_2(x)))
    else:
        x = last(x, attn_mask=mask)[read]
    pooled: torch.Tensor = tower.ln_final(x)
    if (projection := tower.text_projection) is not None:
        pooled = projection(pooled) if callable(projection) else pooled @ projection
    return pooled


class OpenClip:
    def __init__(self, weights: Weights) -> None:
        self._device = best_device()
        with reading(weights.pretrained or weights.model, "open_clip"):
            model, self._preprocess = open_clip.create_model_from_pretrained(
                weights.model, weights.pretrained, force_quick_gelu=weights.quick_gelu
            )
            self._tokenizer = open_clip.get_tokenizer(weights.model)
        self._model = model.to(self._device).eval()
        self._tokenizer_lock = threading.Lock()
        text = getattr(model, "text", model)
        self._encode_text = partial(_causal_text, text) if _is_causal(text) else model.encode_text

    def pixels_of(self, photo: Image) -> torch.Tensor:
        pixels: torch.Tensor = self._preprocess(photo)
        return pixels

    @torch.inference_mode()
    def embed_photos(self, pixels: Sequence[torch.Tensor]) -> Arrays:
        batch = to_device(torch.stack([*pixels]), self._device)
        with mixed_precision(self._device):
            output = self._model.forward_intermediates(
                batch, image_indices=1, normalize=False, normalize_intermediates=True
            )
        (last_layer,) = output["image_intermediates"]
        return photo_arrays(output["image_features"], last_layer.movedim(1, -1))

    @torch.inference_mode()
    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        with self._tokenizer_lock:
            tokens = self._tokenizer(list(captions))
        with mixed_precision(self._device):
            pooled = self._encode_text(tokens.to(self._device))
        return {"pooled": pooled.float().cpu().numpy()}
