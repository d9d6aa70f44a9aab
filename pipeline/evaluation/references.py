"""The reference captions of some images, tokenised once, and the CIDEr that validation uses."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean

from .cider import PreparedCider
from .tokenizer import tokenize

Tokenised = dict[str, list[str]]


class References:
    def __init__(self, captions_by_image: Mapping[str, Sequence[str]]) -> None:
        self.images = list(captions_by_image)
        self._references = {
            image: [tokenize(caption) for caption in captions]
            for image, captions in captions_by_image.items()
        }

    def paired_with(self, captions: Mapping[str, str]) -> tuple[Tokenised, Tokenised]:
        """The two arguments of a pycocoevalcap scorer."""
        return self._references, {image: [tokenize(captions[image])] for image in self.images}

    def cider(self, captions: Mapping[str, str]) -> float:
        return 100 * fmean(self._cider.by_image([tokenize(captions[i]) for i in self.images]))

    @cached_property
    def _cider(self) -> PreparedCider:
        return PreparedCider(list(self._references.values()))
