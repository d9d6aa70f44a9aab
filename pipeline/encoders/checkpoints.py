"""How a pretrained model is named, where its files are, and the hash of their content."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tqdm import tqdm

from ..core.errors import InputError, first_line
from ..core.files import files_digest, read_record, text_digest, write_record
from ..core.progress import tell
from ..core.store_folder import store_root

BOTTOM_UP = "bottom-up"  # no encoder: the data set's own region features
OPEN_CLIP = "open_clip:"  # then MODEL:WEIGHTS, or a folder or repository that holds both
VGG = "vgg19"  # perhaps followed by :FILE
WEIGHT_FILES = ["*.safetensors"]
OLDER_WEIGHT_FILES = ["*.bin", "*.pth"]  # used only where there are no safetensors
SETTING_FILES = ["*.json", "*.model", "*.txt"]
CHAT_TEMPLATE = "chat_template.jinja"
SECONDS_TO_ASK_THE_HUB = 5
QUICKLY_HASHED = 50_000_000  # bytes
DIGESTS = "folders/digests"  # in the store
KEY_VARIABLE = "SIMICL_API_KEY"  # not OpenAI's own, which must not reach other servers

_pinned: dict[str, str] = {}  # within `pinned`


class _HiddenBar(tqdm):  # type: ignore[type-arg]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*arguments, **options)


def open_clip_name(model: str, pretrained: str | None) -> str:
    return f"{OPEN_CLIP}{model}:{pretrained}" if pretrained else f"{OPEN_CLIP}{model}"


def open_clip_parts(name: str) -> tuple[str, str]:
    """The model and its weights. A folder or repository needs no weights, and ignores any."""
    plain = name.removeprefix(OPEN_CLIP).removeprefix("hf-hub:").removeprefix("local-dir:")
    drive = plain[:2] if re.match(r"[A-Za-z]:[\\/]", plain) else ""
    model, _, weights = plain.removeprefix(drive).partition(":")
    return drive + model, weights


def is_vgg(name: str) -> bool:
    return name.partition(":")[0] == VGG


def is_served(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def served_name(url: str, model: str | None = None) -> str:
    """URL#MODEL, or the URL alone for a server's only model. It is printed and stored."""
    url, _, in_the_url = url.partition("#")
    if "@" in url or "?" in url:  # so this message must not quote it
        raise InputError(
            f"A server's URL may hold no password and no query. Put a key in {KEY_VARIABLE}."
        )
    try:
        is_whole = bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable():
        raise InputError("A server's URL must have the form http://127.0.0.1:8000/v1.")
    return "#".join(filter(None, [url.rstrip("/"), model or in_the_url]))


def possible_paths(name: str) -> list[str]:
    """The parts of a model's name that may be a local file or folder."""
    if name.startswith(OPEN_CLIP):
        return [part for part in open_clip_parts(name) if part]
    return [name.removeprefix(f"{VGG}:")]


def at_revision(name: str, revision: str) -> str:
    repository = possible_paths(name)[0]
    return name.replace(repository, f"{repository.partition('@')[0]}@{revision}", 1)


@contextmanager
def pinned(commits: Mapping[str, str]) -> Iterator[None]:
    """Each of these names on the hub stands for that commit, wherever it is loaded.

    The names themselves stay as they are, since calibrations and stored models go by them.
    """
    _pinned.update(commits)
    try:
        yield
    finally:
        _pinned.clear()


def checkpoint_folder(name: str) -> Path:
    """`name` itself if it is a folder, otherwise the download of NAME or NAME@REVISION."""
    folder = model_files(name, [*SETTING_FILES, *WEIGHT_FILES, CHAT_TEMPLATE])
    return folder if _matching(folder, WEIGHT_FILES) else model_files(name, OLDER_WEIGHT_FILES)


def model_files(name: str, patterns: list[str]) -> Path:
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    if is_served(name):
        raise InputError(f"{served_name(name)} is a server, which can only judge and caption.")
    repository, _, revision = name.partition("@")
    revision = _pinned.get(name, revision)
    try:
        with downloading(f"The model {name!r} is not a folder and"):
            return _download(repository, revision or None, patterns)
    except InputError:
        if folder := _earlier_download(repository, revision, patterns):
            if len(_downloads(repository, revision)) > 1:
                tell(f"Note: {name} cannot be downloaded, so its commit {folder.name} is used.")
            return folder  # the hub's client finds none by commit, nor where a proxy refuses
        raise


def _download(repository: str, revision: str | None, patterns: list[str]) -> Path:
    import huggingface_hub as hub
    from huggingface_hub import errors

    is_here = False
    # Asked of a file, as transformers does: a mirror's index can name a commit that it lacks.
    with suppress(errors.EntryNotFoundError):  # open_clip's repositories have none
        config = hub.hf_hub_download(repository, "config.json", revision=revision)
        revision = Path(config).parent.name
        is_here = bool(_matching(Path(config).parent, WEIGHT_FILES))
    filters: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": "*/*"}
    if is_here:  # or each command would begin with a bar that says "Fetching"
        filters["tqdm_class"] = _HiddenBar
    return Path(hub.snapshot_download(repository, revision=revision, **filters))


def _earlier_download(repository: str, revision: str, patterns: list[str]) -> Path | None:
    """Where weights are wanted, only one that has them all."""
    weights = [*WEIGHT_FILES, *OLDER_WEIGHT_FILES]
    for folder in _downloads(repository, revision):
        if not set(patterns) & set(weights):
            return folder
        indexes = (read_config(folder, own.name) for own in folder.glob("*.safetensors.index.json"))
        parts = {part for index in indexes for part in index.get("weight_map", {}).values()}
        if _matching(folder, weights) and all((folder / part).is_file() for part in parts):
            return folder
    return None


def _downloads(repository: str, revision: str) -> list[Path]:
    """Those that the name can stand for. A study downloads by commit, which leaves no note of
    `main`, so without a revision all the others follow, from the latest."""
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    reference = home / "refs" / (revision or "main")
    commit = reference.read_text(encoding="ascii").strip() if reference.is_file() else revision
    folders = [own for own in home.glob("snapshots/*") if own.name == commit or not revision]
    return sorted(folders, key=lambda own: (own.name != commit, -own.stat().st_mtime))


@contextmanager
def downloading(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's HTTP and Xet clients share no narrower base
        cause = _refusal(error) or first_line(error)
        raise InputError(f"{subject} could not be downloaded: {cause}") from error


def _refusal(error: BaseException | None) -> str | None:
    """What to do, if the hub said no. Its own message begins alike for a gate and a typo."""
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return "It is gated. Accept its terms on its Hugging Face page, then run `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return "Hugging Face has no such revision of it."
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return (
            "Hugging Face does not offer it. Check its spelling, or run `hf auth login` if it is "
            "private."
        )
    return _refusal(error.__cause__) if error else None


def hub_commit(folder: Path) -> str | None:
    """Of a folder that `checkpoint_folder` downloaded."""
    is_download = folder.parent.name == "snapshots" and re.fullmatch("[0-9a-f]{40}", folder.name)
    return folder.name if is_download else None


def downloaded_commits(name: str) -> list[str]:
    """Those that this machine holds of a model on the hub."""
    return sorted(own.name for own in _downloads(possible_paths(name)[0].partition("@")[0], ""))


def hub_name(name: str) -> str | None:
    """The repository, with any @REVISION, that a model comes from. Refuses what is no model."""
    if is_served(name):
        served_name(name)
        return None
    first = possible_paths(name)[0]
    if name in (BOTTOM_UP, VGG) or Path(first).expanduser().exists():
        return None
    if name.startswith(OPEN_CLIP) and ("/" not in first or first.startswith("ViT-")):
        _check_open_clip_architecture(first)
        return None
    if is_vgg(name):
        raise InputError(f"There is no file {first}, which should hold VGG-19's weights.")
    return first


def _check_open_clip_architecture(model: str) -> None:
    from difflib import get_close_matches
    from importlib.util import find_spec

    # From its files, since importing open_clip takes seconds.
    package = Path(getattr(find_spec("open_clip"), "origin", "")).parent
    known = [file.stem for file in package.glob("model_configs/*.json")]
    if known and model.replace("/", "-") not in known:
        like = get_close_matches(model, known, cutoff=0)
        raise InputError(f"open_clip has no model {model!r}. The nearest: {', '.join(like)}.")


def current_commit(name: str) -> str | None:
    """Of a `hub_name`: the hub's, or else that of this machine's download, if there is one."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    repository, _, revision = name.partition("@")
    if revision in downloaded_commits(name):
        return revision
    refusal = None
    for file in ("config.json", "open_clip_config.json"):
        try:
            url = hub.hf_hub_url(repository, file, revision=revision or None)
            return hub.get_hf_file_metadata(url, timeout=SECONDS_TO_ASK_THE_HUB).commit_hash
        except errors.HFValidationError as error:
            raise InputError(
                f"The model {name!r} is not a folder, and Hugging Face does not offer it."
            ) from error
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # perhaps no network, which a downloaded model does not need
            refusal = _refusal(error)
            break
    if folders := _downloads(repository, revision):
        return hub_commit(_earlier_download(repository, revision, WEIGHT_FILES) or folders[0])
    if refusal:
        raise InputError(f"The model {name!r} is not a folder. {refusal}")
    return None


def read_config(folder: Path, file: str = "config.json") -> dict[str, Any]:
    try:
        return dict(json.loads((folder / file).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The model {folder} has no readable {file}: {error}") from error


def checkpoint_digest(folder: Path) -> str:
    """Covers the weights, the preprocessing and the tokenizer, wherever the folder lies.

    The store remembers a large model's, which would cost every command a second a gigabyte.
    """
    weights = _matching(folder, WEIGHT_FILES) or _matching(folder, OLDER_WEIGHT_FILES)
    files = sorted([*weights, *_matching(folder, SETTING_FILES)])
    if sum(file.stat().st_size for file in files) < QUICKLY_HASHED:
        return files_digest(files)
    paths = [str(folder.resolve() / file.name) for file in files]
    return str(remembered(paths, lambda: (files_digest(files), paths)))


def remembered(question: object, answer: Callable[[], tuple[Any, list[str]]]) -> Any:
    """`answer` also names the files that it rests on. It is asked again once one has changed."""

    def states(files: Iterable[str]) -> dict[str, list[int]]:
        # The change time also moves when a copy keeps the size and modification time.
        stats = {file: Path(file).stat() for file in files}
        return {file: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for file, s in stats.items()}

    record = store_root() / DIGESTS / f"{text_digest(ascii(question))[:32]}.json"
    with suppress(OSError, InputError, KeyError):
        known = read_record(record)
        if known["files"] == states(known["files"]):
            return known["answer"]
    found, files = answer()
    if files:
        with suppress(OSError):  # as in a store that may only be read
            write_record(record, {"answer": found, "files": states(files)})
    return found


def settings_digest(folder: Path) -> str:
    return files_digest(_matching(folder, SETTING_FILES))


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern)]
