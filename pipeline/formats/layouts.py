"""The file layouts that an entry of `datasets` can name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from ..core.settings import one_of
from .coco import Coco
from .dataset import Layout
from .flickr import Flickr8k
from .karpathy import Karpathy
from .own_data import CaptionFile
from .scenes import Scenes

LAYOUTS: dict[str, type[Layout]] = {
    "scenes": Scenes,
    "flickr8k": Flickr8k,
    "karpathy": Karpathy,
    "coco": Coco,
    "captions": CaptionFile,
}


def _in_its_layout(entry: Any) -> Layout:
    if not isinstance(entry, dict) or "layout" not in entry:
        raise ValueError(f"needs the key 'layout', one of: {', '.join(LAYOUTS)}")
    return LAYOUTS[one_of("layout", LAYOUTS)(str(entry["layout"]))].model_validate(entry)


DatasetEntry = Annotated[SerializeAsAny[Layout], BeforeValidator(_in_its_layout)]
