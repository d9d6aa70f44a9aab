"""simicl search."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable
from . import options


def search(
    query: Annotated[str | None, typer.Argument(help="A description of the photo to find.")] = None,
    photo: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search by this photo instead.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Search these photos, not the workspace's.")
    ] = None,
    captions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search these captions, one a line.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default the workspace's.")
    ] = None,
    workspace: Annotated[Path, typer.Option(metavar="DIR", help="A finished study.")] = Path(),
    top: Annotated[int, typer.Option(min=1, help="How many matches to list.")] = 5,
    as_json: options.AsJson = False,
) -> None:
    """Find photos by text, or captions by photo, and say when not to trust the answer.

    A confidence is the chance that the match is the very one that the query describes.

    \b
    Examples:
      simicl search "a dog jumps over a log"
      simicl search "two children on a beach" --images ~/Pictures --top 10
      simicl search --photo dog.jpg --json
    """
    if photo and query is not None:
        raise InputError("Give a query or --photo, not both.")
    if not photo and not (query or "").strip():
        raise InputError("The query is empty. Describe a photo, or give one with --photo.")
    if captions and (images or not photo):
        raise InputError("--captions goes with --photo, and not with --images.")

    from ..retrieval.search import Searcher
    from ..workspace.galleries import MODEL, caption_gallery, embed_photos, photo_gallery

    searcher = Searcher(model or workspace / MODEL)
    recipe = searcher.retriever.feature_recipe
    if photo is None:
        searcher.check_text(query or "")  # before any photo is embedded
        kind, (names, vectors) = "image", photo_gallery(images, workspace, recipe)
        result = searcher.photos_by_text(query or "", vectors, top)
    elif images:
        (vector,) = embed_photos(photo.parent, [photo.name], recipe)
        kind, (names, vectors) = "image", photo_gallery(images, workspace, recipe)
        result = searcher.photos_by_photo(vector, vectors, top)
    else:
        kind, names = "caption", caption_gallery(captions, workspace)
        (vector,) = embed_photos(photo.parent, [photo.name], recipe)
        result = searcher.captions_by_photo(vector, names, top)

    advice = "Try another photo." if photo else "Try rephrasing it with more specific detail."
    warning = f"Unsure: the best match is more likely wrong than right. {advice}"
    if as_json:
        matches = [
            {"rank": rank, kind: names[m.target], "confidence": m.confidence, "cosine": m.cosine}
            for rank, m in enumerate(result.matches, start=1)
        ]
        head = {"query": str(photo or query), "gallery": len(names), "matches": matches}
        rest = {key: value for key, value in vars(result).items() if key != "matches"}
        typer.echo(json.dumps(head | rest | {"warning": warning if result.unsure else None}))
    else:
        for rank, match in enumerate(result.matches, start=1):
            typer.echo(f"{rank:2}  {match.confidence:4.0%}  {printable(names[match.target])}")
    for note in [*result.notes, *([warning] if result.unsure else [])]:
        typer.echo(note, err=True)
