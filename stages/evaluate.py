"""Score every run's captions, and those of the baselines."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import pandas as pd

from simicl.captioning.hyperparameters import EvaluateSettings, PretrainedSettings
from simicl.core.files import read_record, read_table, write_record, write_table
from simicl.core.plugins import load_plugins
from simicl.core.progress import tell
from simicl.core.stored_folders import stored_folder
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.features import ImageFeatures
from simicl.evaluation.caption_metrics import Metric, Scores, metric_named, score_captions
from simicl.evaluation.java_metrics import Meteor
from simicl.evaluation.references import References
from simicl.pairs.table import PairTable
from simicl.study.baselines import SHUFFLED, UNTUNED, baseline_captions, shuffled
from simicl.study.folds import OWN_TEST, Folds
from simicl.study.results import INDEX
from simicl.study.run import CAPTIONS_FILE, captions_key, key_of, write_captions

from .budget import study_of
from .train import tests_of
from .workspace import (
    BASELINES,
    COLUMNS,
    EVALUATIONS,
    FEATURES,
    PREPARED,
    TEST_SET_INDEX,
    TEST_SETS,
    TRAINING,
    UNTUNED_FOLDER,
    Record,
    captions_file,
    evaluation_folder,
    in_fold,
    run,
)


class Scoring:
    """On each fold's test photos, and on the further tests."""

    def __init__(self, folds: Folds, metric: Metric, meteor: Meteor | None) -> None:
        self._metric, self._meteor, self._groups = metric, meteor, folds.groups()
        self._tables: dict[int | str | None, PairTable] = {f: folds.only(f, "test") for f in folds}
        self._tables[None] = folds.ever("test")
        self._further = {OWN_TEST: own} if len((own := folds.only(0, OWN_TEST)).pairs) else {}
        for name in read_record(TEST_SET_INDEX)["test_sets"]:
            self._further[name] = table = PairTable.load(TEST_SETS / name)
            self._further |= {f"{name}/{domain}": own for domain, own in table.by_domain().items()}
        self._tables |= self._further.items()
        self._references = cache(lambda key: References(self._tables[key].captions_by_image()))
        self._scored = cache(self._score)  # a baseline is the same for all seeds of a fold
        self._columns = read_table(COLUMNS)
        self.notes: dict[str, None] = {}

    def of_fold(self, captions: Mapping[str, str], fold: int | None, folder: Path) -> float:
        """With no `fold`, of all the photos that any tests. Returns the score that decides."""
        scores = self._write(captions, fold, folder)
        self.notes |= dict.fromkeys(scores.notes())
        return scores.overall[self._metric.name]

    def of_every_test(self, written: pd.DataFrame, fold: int | None, folder: Path) -> float:
        for name in self._further:
            self._write(captions_of(written, name.partition("/")[0]), name, folder / name)
        return self.of_fold(captions_of(written, ""), fold, folder)

    def _write(self, captions: Mapping[str, str], key: int | str | None, folder: Path) -> Scores:
        texts = tuple(captions[image] for image in self._references(key).images)
        scores, rows, metric = self._scored(texts, key)
        write_table(folder / "captions.parquet", rows)
        told = {"scores": scores.overall, "left_out": scores.left_out, "metric": metric}
        write_record(folder / "scores.json", told)
        return scores

    def _score(
        self, texts: tuple[str, ...], key: int | str | None
    ) -> tuple[Scores, pd.DataFrame, str]:
        table, references, metric = self._tables[key], self._references(key), self._metric
        captions = dict(zip(references.images, texts, strict=True))
        is_own = key == OWN_TEST or not isinstance(key, str)
        if metric.plugin and not is_own:  # a further set lacks the user's columns
            metric = Metric("CIDEr")
        photos = partial(table.photos_with, self._columns)
        scores = score_captions(captions, references, self._meteor, metric, photos)
        rows = pd.DataFrame({"image": references.images})
        rows = rows.assign(caption=rows["image"].map(captions), CIDEr=scores.by_image.get("CIDEr"))
        rows = rows.assign(score=scores.by_image.get(metric.name))
        rows["group"] = rows["image"].map(self._groups) if is_own else rows["image"]
        rows["sha256"] = table.one_pair_a_photo().pairs["sha256"]
        rows["references"] = [key_of(own)[:12] for own in table.captions_by_image().values()]
        return scores, rows, metric.name


def captions_of(written: pd.DataFrame, test: str) -> dict[str, str]:
    own = written[written["test"] == test]
    return dict(zip(own["image"], own["caption"], strict=True))


def untuned_captions(record: Record, settings: EvaluateSettings) -> pd.DataFrame:
    """Of the pretrained captioner as it comes."""
    study = study_of(record)
    model = study.recipe.model.model_dump(include={*PretrainedSettings.model_fields} - {"rank"})
    tests, decoding = tests_of(study, study.folds.ever("test")), settings.decoding()

    def caption(folder: Path) -> None:
        from simicl.captioning.model_folder import pretrained_captioner

        base = CachedVlm.as_recorded(ImageFeatures(FEATURES).token_recipe)
        captioner = pretrained_captioner(base, PretrainedSettings.model_validate(model))
        write_captions(captioner, decoding, tests, folder)

    key = captions_key([model, study.origin], decoding, tests)
    return read_table(stored_folder(key, caption) / CAPTIONS_FILE)


def main(record: Record) -> None:
    settings, folds = EvaluateSettings.model_validate(record["settings"]), Folds.load(PREPARED)
    files = [Path(record["plugin"]["file"])] if "plugin" in record else []
    metric, seeds = metric_named(record["metric"], load_plugins(files)), record["seeds"]
    untuned = untuned_captions(record, settings) if "runs" in record else None
    write_record(UNTUNED_FOLDER / "untuned.json", {"is_scored": untuned is not None})

    @cache
    def untrained(fold: int) -> dict[str, dict[str, str]]:
        training = PairTable.load(in_fold(TRAINING, fold)).pairs
        own = baseline_captions(
            training, ImageFeatures(FEATURES), folds.only(fold, "test").images()
        )
        return own if untuned is None else own | {UNTUNED: captions_of(untuned, "")}

    with closing(Meteor()) if settings.java_metrics else nullcontext() as meteor:
        scoring = Scoring(folds, metric, meteor)

        def score(method: str, seed: int) -> float:
            written, folder = (
                read_table(captions_file(method, seed)),
                evaluation_folder(method, seed),
            )
            return scoring.of_every_test(written, folds.of_seed(seed), folder)

        means = {
            method: fmean(score(method, seed) for seed in seeds) for method in record["methods"]
        }
        leader = max(means, key=means.__getitem__)
        for seed in seeds:
            best = captions_of(read_table(captions_file(leader, seed)), "")
            for name, own in (
                untrained(folds.of_seed(seed)) | {SHUFFLED: shuffled(best, seed)}
            ).items():
                scoring.of_fold(own, folds.of_seed(seed), BASELINES / name / f"seed{seed}")
        if untuned is not None:
            scoring.of_every_test(untuned, None, UNTUNED_FOLDER)
    write_record(EVALUATIONS / INDEX, {"methods": record["methods"], "seeds": seeds})
    for note in scoring.notes:
        tell(note)


if __name__ == "__main__":
    run("evaluate", main)
