"""simicl caption."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable
from . import options


def caption(
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    model: Annotated[Path, typer.Option(metavar="DIR", help="A trained captioner's folder.")],
    beam: Annotated[int, typer.Option(min=1, max=100, help="1 is greedy.")] = 3,
    as_json: options.AsJson = False,
) -> None:
    """Caption photos with a model that a study trained.

    \b
    Example:
      simicl caption dog.jpg holiday/ --model data/models/simi/seed0
    """
    from ..pairs.photos import photos_under
    from ..pairs.source import prepare_photos

    if not (model / "model.json").is_file():
        raise InputError(f"{model} holds no captioner. A study's are in data/models/METHOD/seed0.")
    paths = [p / name for p in photos for name in (photos_under(p) if p.is_dir() else [""])]
    images = list(dict.fromkeys(map(str, paths)))
    table = prepare_photos(Path(), images)

    from ..captioning.decoding import caption_images
    from ..captioning.model_folder import TrainedCaptioner
    from ..encoders.cached import CachedEncoder
    from ..encoders.features import ImageFeatures, write_grids

    trained = TrainedCaptioner.load(model)
    recipe = trained.feature_recipe
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_grids(table, CachedEncoder.as_recorded(recipe), recipe["grid"], Path(folder))
        features = ImageFeatures(Path(folder))
        captions = caption_images(trained.model, trained.vocabulary, features, images, beam)
    if as_json:
        typer.echo(json.dumps([{"image": key, "caption": text} for key, text in captions.items()]))
    else:
        for image, text in captions.items():
            typer.echo(f"{printable(image)}\t{text}")
