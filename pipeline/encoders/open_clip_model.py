"""A frozen open_clip model: a name with a tag or a weights file, or a folder or repository."""

import json
import threading
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import Any

import open_clip
import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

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


@cache  # it takes half a second to make
def _tokenizer(weights: Weights) -> Any:
    with reading(weights.model, "open_clip"):
        return open_clip.get_tokenizer(weights.model)


def open_clip_overflow(weights: Weights) -> Callable[[Sequence[str]], list[bool]]:
    """Its tokenizers only cut and pad, so a caption is cut if one more place gets a token."""
    tokenizer = _tokenizer(weights)
    longer = tokenizer.context_length + 1
    padding = tokenizer([""], longer)[0, -1]
    return lambda captions: (tokenizer(list(captions), longer)[:, -1] != padding).tolist()


def _is_causal(tower: Any) -> bool:
    """Whether it reads a caption at its end token, which sees nothing that follows."""
    pooling = getattr(tower, "text_pool_type", getattr(tower, "pool_type", None))
    is_plain = getattr(tower, "cls_emb", None) is None and pooling == "argmax"
    return is_plain and getattr(tower, "attn_mask", None) is not None


def _read_at(transformer: Any, x: Tensor, places: Tensor, mask: Tensor | None = None) -> Tensor:
    """Its output (batch, width) at one place of each row, with a last feedforward of that alone."""
    read = torch.arange(len(x), device=x.device), places
    *blocks, last = transformer.resblocks
    for block in blocks:
        x = block(x, attn_mask=mask)
    if type(last) is not open_clip.transformer.ResidualAttentionBlock:
        return torch.as_tensor(last(x, attn_mask=mask)[read])
    x = (x + last.ls_1(last.attention(last.ln_1(x), attn_mask=mask)))[read]
    return torch.add(x, last.ls_2(last.mlp(last.ln_2(x))))


def _reads_class_token(tower: Any) -> bool:
    is_plain = type(tower) is open_clip.transformer.VisionTransformer and tower.attn_pool is None
    return is_plain and tower.pool_type == "tok" and tower.proj is not None


def _class_token(tower: Any, pixels: Tensor) -> Tensor:
    """What `encode_image` gives, without the patches' last feedforward."""
    first = pixels.new_zeros(len(pixels), dtype=torch.long)
    pooled: Tensor = tower.ln_post(_read_at(tower.transformer, tower._embeds(pixels), first))
    return torch.matmul(pooled, tower.proj)


def _causal_text(tower: Any, tokens: Tensor) -> Tensor:
    """What `encode_text` gives, without the padding."""
    ends = tokens.argmax(1)
    length = int(ends.max()) + 1
    x = tower.token_embedding(tokens[:, :length]) + tower.positional_embedding[:length]
    mask = tower.attn_mask[:length, :length]
    pooled: Tensor = tower.ln_final(_read_at(tower.transformer, x, ends, mask))
    if (projection := tower.text_projection) is not None:
        pooled = projection(pooled) if callable(projection) else pooled @ projection
    return pooled


class _WithoutDrawing(TorchFunctionMode):
    """Leaves out the random weights of a new model, which its checkpoint then replaces."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (nn.init.kaiming_uniform_, nn.init.normal_, Tensor.uniform_):
            filled = args[0] if args else kwargs["tensor"]
            if isinstance(filled, nn.Parameter):
                return filled
        return func(*args, **(kwargs or {}))


class OpenClip:
    def __init__(self, weights: Weights) -> None:
        self._device = best_device()
        with reading(weights.pretrained or weights.model, "open_clip"), _WithoutDrawing():
            model, self._preprocess = open_clip.create_model_from_pretrained(
                weights.model, weights.pretrained, force_quick_gelu=weights.quick_gelu
            )
        self._model = model.to(self._device).eval()
        self._tokenizer, self._tokenizer_lock = _tokenizer(weights), threading.Lock()
        text, visual = getattr(model, "text", model), model.visual
        is_plain = _reads_class_token(visual)
        self._encode_image = partial(_class_token, visual) if is_plain else model.encode_image
        self._encode_text = partial(_causal_text, text) if _is_causal(text) else model.encode_text

    def pixels_of(self, photo: Image) -> Tensor:
        pixels: Tensor = self._preprocess(photo)
        return pixels

    @torch.inference_mode()
    def embed_photos(self, pixels: Sequence[Tensor]) -> Arrays:
        batch = to_device(torch.stack([*pixels]), self._device)
        with mixed_precision(self._device):
            output = self._model.forward_intermediates(
                batch, image_indices=1, normalize=False, normalize_intermediates=True
            )
        (last_layer,) = output["image_intermediates"]
        return photo_arrays(output["image_features"], last_layer.movedim(1, -1))

    @torch.inference_mode()
    def embed_pooled(self, pixels: Sequence[Tensor]) -> Arrays:
        with mixed_precision(self._device):
            pooled = self._encode_image(to_device(torch.stack([*pixels]), self._device))
        return {"pooled": pooled.float().cpu().numpy()}

    @torch.inference_mode()
    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        with self._tokenizer_lock:
            tokens = self._tokenizer(list(captions))
        with mixed_precision(self._device):
            pooled = self._encode_text(tokens.to(self._device))
        return {"pooled": pooled.float().cpu().numpy()}
