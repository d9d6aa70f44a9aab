"""What every file layout is read into, and the checks that need no photo opened."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, bullet_list
from ..settings import Settings

# CIDEr weighs words by how few photos use them, so it is always 0 on a single photo.
FEWEST_PHOTOS = {"train": 1, "val": 2, "test": 2}
SKIP_ADVICE = "To leave these out, add --skip-broken (skip_broken: true in params.yaml)."


class Pair(NamedTuple):
    image: str  # relative to the photo folder
    caption: str
    split: str
    origin: str  # for messages, such as "captions.txt, line 3"


@dataclass(frozen=True)
class Source:
    pairs: Sequence[Pair]
    photo_folder: Path
    files: Sequence[Path] = ()  # the caption files and lists that were read
    notes: Sequence[str] = ()  # what was left out, for the user
    draw_photos: Callable[[], None] | None = None  # fills photo_folder, for generated data
    ids: Mapping[str, str] = field(default_factory=dict)  # each photo's number in the file
    domains: Mapping[str, str] = field(default_factory=dict)  # parts that are also scored alone
    regions: Path | None = None  # bottom-up features
    skip_broken: bool | None = None  # None where the layout offers no such choice

    def only(self, split: str) -> "Source":
        return replace(self, pairs=[pair for pair in self.pairs if pair.split == split])

    def check_splits(self, *splits: str) -> None:
        for split in splits:
            photos = {pair.image for pair in self.pairs if pair.split == split}
            check_split_size(split, len(photos), ", ".join(map(str, self.files)))

    def photo_origins(self) -> dict[str, str]:
        """Each photo's name, with the first place that names it."""
        origins: dict[str, str] = {}
        for pair in self.pairs:
            origins.setdefault(pair.image, pair.origin)
        return origins

    def existing_files(self) -> list[Path]:
        """Every file that the pairs come from, or one error for all missing photos."""
        if self.draw_photos:
            return list(self.files)
        photos = {self.photo_folder / name: at for name, at in self.photo_origins().items()}
        if missing := [f"{path} ({at})" for path, at in photos.items() if not path.is_file()]:
            raise InputError(f"{len(missing)} photo(s) are missing:{bullet_list(missing)}")
        return [*self.files, *photos]


class Layout(Settings):
    """One entry of `datasets` in params.yaml."""

    layout: str

    @abstractmethod
    def read(self, name: str, scratch: Path) -> Source:
        """`name` is the entry's key. Generated photos belong in `scratch`."""

    def read_test_set(self, name: str, scratch: Path) -> Source:
        """The pairs that test a model which was trained on other data."""
        return self.read(name, scratch).only("test")


class FileLayout(Layout):
    root: str | None
    regions: str | None = None

    def region_path(self, name: str) -> Path | None:
        if not self.regions:
            return None
        return existing_root(name, self.root) / Path(self.regions).expanduser()


def check_split_size(split: str, photos: int, where: object) -> None:
    if photos < FEWEST_PHOTOS[split]:
        state = "is empty" if photos == 0 else f"has only {photos} photo"
        raise InputError(
            f"{where}: the {split} split {state}. It needs at least {FEWEST_PHOTOS[split]}."
        )


def existing_root(name: str, root: str | None) -> Path:
    if not root:
        raise InputError(
            f"datasets.{name}.root is not set. Set it in params.yaml, "
            f"or add: -S datasets.{name}.root=/absolute/path"
        )
    folder = Path(root).expanduser()
    if not folder.is_dir():
        hint = "" if folder.is_absolute() else " An absolute path also works in queued experiments."
        raise InputError(f"datasets.{name}.root: there is no folder {root}.{hint}")
    return folder
