"""VGG-19 up to fc6. VSE++ drops out after fc6 and fc7, so the retrieval model runs fc7 itself."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL.Image import Image
from safetensors.torch import load_file
from torch import Tensor
from torchvision.models import VGG19_Weights, vgg19

from ..core.errors import InputError
from ..core.hardware import best_device, mixed_precision, to_device
from .checkpoints import downloading
from .loading import photo_arrays, reading
from .store import Arrays

WEIGHTS = VGG19_Weights.IMAGENET1K_V1
PATCHES_PER_SIDE = 7


def weights_file(name: str) -> Path:
    """`vgg19` is torchvision's download, and `vgg19:FILE` a file with torchvision's keys."""
    if given := name.partition(":")[2]:
        if not Path(given).expanduser().is_file():
            raise InputError(f"There is no file {given}, which should hold VGG-19's weights.")
        return Path(given).expanduser()
    with downloading("VGG-19's weights, for which vgg19:FILE names a file,"):
        WEIGHTS.get_state_dict(check_hash=True)
    return Path(torch.hub.get_dir(), "checkpoints", Path(WEIGHTS.url).name)


class Vgg:
    def __init__(self, file: Path) -> None:
        with torch.device("meta"):
            model = vgg19()
        with reading(file, "VGG-19"):
            is_safetensors = file.suffix == ".safetensors"
            weights = load_file(file) if is_safetensors else torch.load(file, map_location="cpu")
            model.load_state_dict(weights, assign=True)
        self._model = model.to(best_device(), torch.float32).eval()
        self._preprocess = WEIGHTS.transforms()

    def fc7(self) -> dict[str, Tensor]:
        weights: dict[str, Tensor] = self._model.classifier[3].state_dict()
        return weights

    def pixels_of(self, photo: Image) -> Tensor:
        pixels: Tensor = self._preprocess(photo)
        return pixels

    @torch.inference_mode()
    def embed_photos(self, pixels: Sequence[Tensor]) -> Arrays:
        batch = to_device(torch.stack([*pixels]), best_device())
        with mixed_precision(batch.device):
            maps = self._model.features(batch)
            fc6 = self._model.classifier[0](maps.flatten(1)).relu()
        return photo_arrays(fc6, maps.movedim(1, -1))

    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        raise InputError("VGG-19 cannot score captions. Name a SigLIP, CLIP or open_clip model.")
