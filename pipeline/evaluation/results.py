"""Match any system's captions with their references."""

from pathlib import Path

from ..datasets.coco_files import read_references, read_results
from ..errors import InputError, bullet_list
from .references import References


def read_matched(
    predictions: Path, annotations: Path, only_predicted: bool
) -> tuple[dict[str, str], References]:
    captions, references = read_results(predictions), read_references(annotations)
    if unknown := [f"image {image}" for image in captions if image not in references]:
        raise InputError(
            f"{annotations} has no reference for {len(unknown)} image(s) of {predictions}:"
            f"{bullet_list(unknown)}"
        )
    missing = [f"image {image}" for image in references if image not in captions]
    if missing and not only_predicted:
        raise InputError(
            f"{predictions} is missing the prediction for {len(missing)} image(s) of {annotations}:"
            f"{bullet_list(missing)}\nTo score the others alone, add --only-predicted."
        )
    return captions, References(
        {key: texts for key, texts in references.items() if key in captions}
    )
