"""A vision-language model behind the store, which keeps each photo's image tokens."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ..core.errors import InputError
from .cached import COMMIT_KEY, encoding_recipe, same_encoding
from .checkpoints import at_revision, checkpoint_digest, checkpoint_folder, hub_commit, read_config
from .store import Batching, Stored, model_home, on_pictures, photo_key

if TYPE_CHECKING:
    from .vlm import Vlm

FAMILY = ("idefics3", "smolvlm")
PHOTOS = Batching("photo", shard=16, cpu_batch=1, gpu_batch=16)


class CachedVlm:
    def __init__(self, name: str) -> None:
        self._folder = folder = checkpoint_folder(name)
        if (kind := read_config(folder).get("model_type")) not in FAMILY:
            raise InputError(f"{name} is a {kind} model, and simicl needs a SmolVLM here.")
        digest = checkpoint_digest(folder)
        self.recipe = encoding_recipe(name, digest, hub_commit(folder))
        self.home = model_home("vlm", digest)
        self.photos = Stored(
            name,
            self.home / "photos",
            PHOTOS,
            photo_key,
            lambda: on_pictures(self.vlm.image_tokens),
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
