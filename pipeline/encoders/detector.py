"""A DETR's doubt about the class of each box that it proposes."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL.Image import Image
from transformers import AutoImageProcessor, DetrForObjectDetection

from ..core.hardware import to_device
from ..pairs.photos import at_most_as_oblong
from .loading import load_model, reading
from .store import Arrays

LONGEST_TO_SHORTEST = 1333 / 800  # as DETR was trained


class Detector:
    def __init__(self, folder: Path, size: int) -> None:
        self._model, _ = load_model(DetrForObjectDetection, folder, "DETR")
        self._longest_edge = round(size * LONGEST_TO_SHORTEST)
        edges = {"shortest_edge": size, "longest_edge": self._longest_edge}
        with reading(folder, "DETR"):
            self._processor = AutoImageProcessor.from_pretrained(folder, size=edges)

    def pixels_of(self, photo: Image) -> torch.Tensor:
        photo = at_most_as_oblong(photo, self._longest_edge)
        pixels: torch.Tensor = self._processor(photo, return_tensors="pt").pixel_values[0]
        return pixels

    @torch.inference_mode()
    def entropies(self, pixels: Sequence[torch.Tensor]) -> Arrays:
        """`entropy` (photos, boxes) over the object classes, with the most confident box first."""
        logits: dict[int, torch.Tensor] = {}
        # Padding would reach the convolutions, and a photo's score would depend on its batch.
        for shape in {tensor.shape for tensor in pixels}:
            alike = [number for number, tensor in enumerate(pixels) if tensor.shape == shape]
            batch = to_device(torch.stack([pixels[number] for number in alike]), self._model.device)
            logits |= dict(zip(alike, self._model(batch).logits, strict=True))
        boxes = torch.stack([logits[number] for number in range(len(pixels))])

        # The last class is "no object". It lowers a box's confidence, but is no class to doubt.
        confidence = boxes.log_softmax(-1)[..., :-1].amax(-1)
        entropy = torch.special.entr(boxes[..., :-1].softmax(-1)).sum(-1)
        return {"entropy": entropy.gather(1, confidence.argsort(descending=True)).cpu().numpy()}
