"""A vision-language model behind the store, which keeps each photo's tokens if it is a SmolVLM."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from ..core.errors import InputError
from .cached import COMMIT_KEY, encoding_recipe, same_encoding
from .checkpoints import at_revision, checkpoint_digest, checkpoint_folder, hub_commit, read_config
from .feeding import Steps, on_pictures
from .store import Batching, Stored, model_home, photo_key

if TYPE_CHECKING:
    from .chat import Chat
    from .vlm import Vlm

FAMILY = ("idefics3", "smolvlm")
PHOTOS = Batching("photo", shard=16, cpu_batch=1, gpu_batch=16)


def _check_is_a_vlm(name: str, config: Mapping[str, Any]) -> None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    kind = config.get("model_type")
    if kind not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES or config.get("is_encoder_decoder"):
        advice = " simicl runs no model's own code: look for a version that ends in -hf."
        raise InputError(
            f"{name} is a {kind} model, and simicl needs a chat model that sees photos, such as "
            f"SmolVLM, Qwen-VL or Gemma 3.{advice if 'auto_map' in config else ''}"
        )


class CachedVlm:
    def __init__(self, name: str) -> None:
        self._folder = folder = checkpoint_folder(name)
        config = read_config(folder)
        self.keeps_tokens = config.get("model_type") in FAMILY  # and so takes the fast path
        if not self.keeps_tokens:
            _check_is_a_vlm(name, config)
            _ = self.chat  # a missing template must not wait for the long work
        digest = checkpoint_digest(folder)
        self.recipe = encoding_recipe(name, digest, hub_commit(folder))
        self.home = model_home("vlm", digest)

        def load(**options: bool) -> Steps:
            vlm = self.vlm
            return on_pictures(lambda photo: vlm.pixels_of(photo, **options), vlm.image_tokens)

        # A captioner gets the processor's own pixels, since its adapter is also used without
        # simicl. The judge's are resized in one step, and not by way of 2,048 pixels.
        self.photos = Stored(name, self.home / "photos", PHOTOS, photo_key, load)
        self.photos_to_judge = Stored(
            name, self.home / "photos-to-judge", PHOTOS, photo_key, partial(load, do_resize=False)
        )

    @classmethod
    def as_recorded(cls, recipe: Mapping[str, Any]) -> Self:
        """The model of that commit, whatever the hub holds by now."""
        name, commit = recipe["encoder"], recipe.get(COMMIT_KEY)
        found = cls(at_revision(name, commit) if commit else name)
        if not same_encoding(found.recipe | {"encoder": name}, recipe):
            raise InputError(f"The model {name} has changed since the captioner was trained.")
        found.recipe = dict(recipe)
        return found

    @cached_property
    def vlm(self) -> "Vlm":
        from .vlm import Vlm  # seconds of imports, which a full store never needs

        return Vlm(self._folder)

    @cached_property
    def chat(self) -> "Chat":
        from .chat import Chat

        return Chat(self._folder)

    @cached_property
    def model(self) -> Any:
        """transformers' own, for the plain path."""
        from .loading import load_vlm

        return load_vlm(self._folder)
