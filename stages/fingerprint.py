"""Check the parameters, read the caption files, and hash the files outside the workspace.

DVC cannot depend on those files, so this stage always runs, and the others depend on its records.
The records also carry the parameters that have defaults, which DVC would demand in params.yaml.
They hold no path and no time, so they are the same on every machine.
"""

from collections.abc import Iterable
from pathlib import Path

from pipeline.core.errors import InputError
from pipeline.core.files import DigestCache, text_digest, write_record
from pipeline.core.methods import COSINE_SCORERS, METHODS
from pipeline.core.params import read_params, section
from pipeline.core.progress import tell
from pipeline.curation.noise import NoiseSettings
from pipeline.curriculum.buckets import check_bucket_count
from pipeline.encoders.bottom_up import region_files
from pipeline.encoders.checkpoints import BOTTOM_UP, check_name, possible_paths
from pipeline.formats.dataset import FileLayout
from pipeline.pairs.caveats import scratch_notes
from pipeline.pairs.source import Source
from pipeline.workspace.schema import Params

from .workspace import (
    DIGESTS,
    DRAWN_PHOTOS,
    FINGERPRINTS,
    LISTED,
    LISTED_TEST_SETS,
    TEACHING_SEED,
    TEST_SETS,
    run,
    scorer_file,
    teacher_file,
)

DEMO_WIDTH, DEMO_WARMUP = 64, 200


class Recorder:
    def __init__(self, settings: Params) -> None:
        self.settings, self.digests = settings, DigestCache(DIGESTS)
        self._checked_models: set[str] = set()

    def digest(self, files: Iterable[Path]) -> str:
        return text_digest(" ".join(self.digests.of(files)))

    def models(self, names: Iterable[str]) -> str:
        """The digest of those that are local files or folders. A name on the hub has none."""
        paths: list[Path] = []
        for name in names:
            if name not in self._checked_models:
                check_name(name)
                self._checked_models.add(name)
            paths += [Path(path).expanduser() for path in possible_paths(name)]
        return self.digest(f for p in paths for f in (p, *sorted(p.glob("*"))) if f.is_file())

    def source(self, name: str, source: Source, folder: Path) -> str:
        """Returns the digest of its region features."""
        entry = self.settings.datasets[name]
        is_drawn = not isinstance(entry, FileLayout)
        photos = entry.model_dump() if is_drawn else self.digest(source.existing_photos())
        source.save(folder)
        write_record(folder / "photos.json", {"photos": photos})
        if self.settings.features.encoder != BOTTOM_UP:
            return ""
        if source.place.regions is None:
            raise InputError(
                f"features.encoder is {BOTTOM_UP}, but datasets.{name}.regions is not set."
            )
        return self.digest(region_files(source.place.regions))

    def dataset(self) -> None:
        settings, name = self.settings, self.settings.dataset
        source = settings.datasets[name].read(name, DRAWN_PHOTOS)
        source.check_splits("train", "val", "test")
        check_bucket_count(settings.curriculum.L, len(source.only("train").pairs))
        regions = self.source(name, source, LISTED)
        if isinstance(settings.datasets[name], FileLayout):
            self.advise(len(source.only("train").pairs))
        record = {"files": self.models([settings.features.encoder]), "regions": regions}
        untuned = {}
        if (model := settings.model).is_pretrained:
            files = self.models([model.pretrained])
            record |= {"captioner": model.pretrained, "captioner_files": files}
            untuned = model.model_dump(include={"pretrained", "prompt", "max_tokens"})
        write_record(FINGERPRINTS / "features.json", record)
        write_record(FINGERPRINTS / "untuned.json", untuned)

    def advise(self, training_pairs: int) -> None:
        model, train = self.settings.model, self.settings.train
        if model.is_pretrained:
            if train.warmup_steps == DEMO_WARMUP:
                tell(
                    "Note: the `train` parameters are those for a captioner from nothing. "
                    "recipes/pretrained.txt has values for fine-tuning."
                )
            return
        for note in scratch_notes(training_pairs):
            tell(note)
        if model.width == DEMO_WIDTH:
            tell(
                f"Note: model.width is {DEMO_WIDTH}, the demo's, which is small for real photos. "
                "recipes/real-photos.txt has a larger model."
            )

    def test_sets(self) -> None:
        regions = {}
        for name in self.settings.test_sets:
            source = self.settings.datasets[name].read_test_set(name, TEST_SETS / name / "photos")
            source.check_splits("test")
            regions[name] = self.source(name, source, LISTED_TEST_SETS / name)
        write_record(LISTED_TEST_SETS / "test_sets.json", {"test_sets": regions})

    def scorers(self) -> None:
        settings = self.settings
        for name in settings.methods:
            own = settings.score.of(METHODS[name].scorer)
            record = {"settings": own.model_dump(), "files": self.models(own.models())}
            write_record(scorer_file(name), record)
            if not METHODS[name].teacher:  # every score stage depends on such a folder
                teacher_file(name).parent.mkdir(parents=True, exist_ok=True)
        teaching_seed = settings.seeds[0] if "bootstrap" in settings.methods else None
        write_record(TEACHING_SEED, {"seed": teaching_seed})

    def findings(self) -> None:
        """With the encoder of a listed method, so that no other is downloaded for the report."""
        scorers = {METHODS[name].scorer for name in self.settings.methods}
        used = [self.settings.score.of(name) for name in COSINE_SCORERS if name in scorers]
        encoders = used[0].models() if used else []
        record = {"encoder": next(iter(encoders), None), "files": self.models(encoders)}
        references = self.settings.report.check_references
        write_record(FINGERPRINTS / "findings.json", record | {"check_references": references})

    def noise(self) -> None:
        noise = self.settings.noise if self.settings.noise.rate else NoiseSettings()
        record: dict[str, object] = {"settings": noise.model_dump()}
        if noise.kind == "similar":
            (encoder,) = self.settings.score.of("simi").models()
            record |= {"encoder": encoder, "files": self.models([encoder])}
        write_record(FINGERPRINTS / "noise.json", record)

    def retrieval(self) -> None:
        retrieval = self.settings.retrieval
        record: dict[str, object] = {"settings": {"enabled": False}}
        if retrieval.enabled:
            files = self.models([retrieval.encoder or self.settings.features.encoder])
            record = {"settings": retrieval.model_dump(exclude={"evaluate"}), "files": files}
        write_record(FINGERPRINTS / "train_retrieval.json", record)
        write_record(FINGERPRINTS / "evaluate_retrieval.json", retrieval.evaluate.model_dump())


def main() -> None:
    record = Recorder(section(read_params(announce=True), Params))
    record.dataset()
    record.test_sets()
    record.scorers()
    record.findings()
    record.noise()
    record.retrieval()
    record.digests.save()


if __name__ == "__main__":
    run(main)
