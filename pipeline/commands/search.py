"""simicl search."""

import atexit
import gc
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import InputError, printable
from ..core.workspace_paths import RETRIEVAL_MODEL
from . import options

if TYPE_CHECKING:
    from ..retrieval.search import Result, Searcher

MODEL_HELP = "A study's model, or a SigLIP or CLIP. By default the workspace's, or else SigLIP."
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def search(
    queries: Annotated[
        list[str] | None, typer.Argument(metavar="[QUERY]...", help="What to find, in quotes.")
    ] = None,
    photos: Annotated[
        list[Path] | None,
        typer.Option(
            "--photo", metavar="FILE", help="Search by this photo instead. May be repeated."
        ),
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Search these photos, not the workspace's.")
    ] = None,
    captions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search these captions, one a line.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="DIR", help=MODEL_HELP)] = None,
    workspace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A finished study. By default this folder.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many matches to list.")] = 5,
    page: Annotated[
        Path | None,
        typer.Option(metavar="PAGE.html", help="Write the matches as a page of pictures."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find photos by text or by photo, or captions by photo, and say when not to trust the answer.

    A percentage is the chance that the match is what the query asks for. Where no chance is known,
    as among photos by a photo, a similarity stands in its place.

    \b
    Examples:
      simicl search "a dog jumps over a log" --images ~/Pictures
      simicl search pizza "two children on a beach" --images ~/Pictures --page found.html
      simicl search --photo dog.jpg --json
    """
    queries, photos = queries or [], photos or []
    if photos and queries:
        raise InputError("Give a query or --photo, not both.")
    if not photos and not (queries and all(map(str.strip, queries))):
        raise InputError("The query is empty. Describe a photo, or give one with --photo.")
    if captions and (images or not photos):
        raise InputError("--captions goes with --photo, and not with --images.")
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page} will be a page, so its name must end in .html.")
    options.check_outputs([page], [*photos, *filter(None, [captions])])

    # Or Python spends a second on looking through torch's objects for garbage, now and at the end.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    from ..pairs.photos import photos_under
    from ..workspace import galleries

    study, files = workspace or Path(), photos_under(images) if images else []
    searcher = _searcher(model, workspace, has_own_gallery=bool(images or captions))
    retriever = searcher.retriever
    for query in queries:  # before any photo is embedded
        retriever.check_text(query)
    vectors = [*galleries.embed_photos(photos, retriever.encoder)] if photos else []
    folder = None
    if photos and not images:
        names = galleries.caption_gallery(captions, study)
        results = [searcher.captions_by_photo(vector, names, top) for vector in vectors]
    else:
        folder, names, gallery = (
            galleries.folder_gallery(images, files, retriever.encoder)
            if images
            else galleries.workspace_gallery(study, retriever.feature_recipe)
        )
        results = [searcher.photos_by_text(query, gallery, top) for query in queries]
        results += [searcher.photos_by_photo(vector, gallery, top) for vector in vectors]

    answers = [
        _answer(str(query), result, folder, names, bool(photos))
        for query, result in zip([*queries, *photos], results, strict=True)
    ]
    _print(answers, as_json)
    if page:
        from ..report.matches import write_matches

        write_matches(page, answers, folder or Path(), by_photo=bool(photos))
        typer.echo(printable(f"The matches are in {page}."), err=True)


def _searcher(model: str | None, workspace: Path | None, has_own_gallery: bool) -> "Searcher":
    folder = Path(model) if model else (workspace or Path()) / RETRIEVAL_MODEL
    if model:
        is_pretrained = options.names_a_pretrained_model(model)
    else:
        is_pretrained = not workspace and not (folder / "retriever.json").is_file()
    if is_pretrained and not (has_own_gallery or model):
        raise InputError(
            "Name the photos with --images DIR, or the captions with --captions FILE. Or search "
            "in a workspace where `dvc repro` has run with retrieval.enabled."
        )

    from ..encoders.cached import CachedEncoder
    from ..retrieval.search import Searcher
    from ..scoring.similarity import DEFAULT_ENCODER

    return Searcher(CachedEncoder(model or DEFAULT_ENCODER) if is_pretrained else folder)


def _answer(
    query: str, result: "Result", folder: Path | None, names: Sequence[str], by_photo: bool
) -> dict[str, Any]:
    """`names` are those of photos in `folder`, or else captions."""

    from ..retrieval.confidence import percent

    def named(target: int) -> dict[str, str]:
        return {"image": str(folder / names[target])} if folder else {"caption": names[target]}

    matches = [
        {"rank": rank, **named(m.target), "confidence": m.confidence}
        | {"percent": None if m.confidence is None else percent(m.confidence)}
        | {"cosine": m.cosine, "rival": m.rival}
        for rank, m in enumerate(result.matches, start=1)
    ]
    warning = _warning(matches[0], result.no_match, by_photo) if result.unsure else None
    answer = {"query": query, "gallery": len(names)} | vars(result)
    return answer | {"matches": matches, "warning": warning}


def _warning(best: dict[str, Any], no_match: bool, by_photo: bool) -> str:
    from ..retrieval.confidence import UNSURE_BELOW

    if no_match:
        return f"Nothing here matches: even the nearest has only {best['percent']}%."
    advice = "Try another photo." if by_photo else "Try rephrasing it with more specific detail."
    if best["rival"]:
        advice = f'It fits "{best["rival"]}" better than the word that you gave.'
    if best["percent"] >= UNSURE_BELOW:
        return f"Check the best match. {advice}"
    return (
        f"Unsure: at {best['percent']}%, the best match is more likely wrong than right. {advice}"
    )


def _print(answers: Sequence[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(answers if answers[1:] else answers[0]))
    # What holds for all the queries is said once.
    shared = [
        n for n in answers[0]["notes"] if answers[1:] and all(n in a["notes"] for a in answers)
    ]
    for number, answer in enumerate(answers):
        if answers[1:] and not as_json:
            typer.echo("\n" * bool(number) + printable(answer["query"]))
        for match in [] if as_json else answer["matches"]:
            chance, name = match["percent"], match.get("image") or match["caption"]
            figure = f"similarity {match['cosine']:.2f}" if chance is None else f"{chance:3}%"
            rival = f'  (fits "{match["rival"]}" better)' if match["rival"] else ""
            typer.echo(f"{match['rank']:2}  {figure}  {printable(name)}{rival}")
        about = f"{answer['query']}: " if answers[1:] and as_json else ""
        for note in [*answer["notes"], answer["warning"]]:
            if note and note not in shared:
                typer.echo(printable(about + note), err=True)
    for note in shared:
        typer.echo(printable(note), err=True)
