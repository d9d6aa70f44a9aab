"""A data set on Hugging Face, named hf://datasets/ORG/NAME[@REVISION][/PATH], as local files."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError

from ..core.errors import InputError, first_line
from ..pairs.shard_files import TABLE_ENDINGS, TAR_ENDINGS

# As a Path spells it, with one slash. The hub's own revisions hold slashes, and others spell %2F.
_ADDRESS = re.compile(
    r"hf:/datasets/([^/@]+/[^/@]+)(?:@(refs/(?:convert|pr|heads|tags)/[^/]+|[^/]+))?(?:/(.+))?"
)


def downloaded(address: Path) -> Path:
    shown = address.as_posix().replace("hf:/", "hf://", 1)
    if not (match := _ADDRESS.fullmatch(address.as_posix())) or ".." in address.parts:
        raise InputError(f"{shown} is not of the form hf://datasets/ORG/NAME.")
    name, revision, part = match.groups()
    revision = "refs/convert/parquet" if revision == "~parquet" else revision and unquote(revision)
    # A caption file needs the photos beside it, while a shard or a folder holds its own.
    is_whole = part and (part.lower().endswith((*TAR_ENDINGS, *TABLE_ENDINGS)) or "." not in part)
    wanted = [re.sub(r"\{.*\}", "*", part), f"{part}/*"] if is_whole else None
    try:
        snapshot = Path(
            snapshot_download(name, repo_type="dataset", revision=revision, allow_patterns=wanted)
        )
    except (HfHubHTTPError, OSError, ValueError) as error:
        raise InputError(
            f"{shown} cannot be downloaded: {first_line(error)}\n"
            "If the data set is private or gated, run `hf auth login`."
        ) from error

    # The cache's files are links, and a cleaned copy of a folder would keep pointing into it.
    folder = snapshot.parents[1] / "files" / snapshot.name
    for file in filter(Path.is_file, snapshot.rglob("*")):
        (own := folder / file.relative_to(snapshot)).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            own.hardlink_to(file.resolve())
    return folder / (part or "")
