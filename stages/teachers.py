"""The trained models that some scores need. They come from the store, so none is trained twice."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simicl.core.files import read_record
from simicl.curriculum.plan import Plan
from simicl.retrieval.collection import photo_vectors
from simicl.retrieval.hyperparameters import RetrievalSettings
from simicl.scoring.scorer import Teacher
from simicl.study.budget import find_budget
from simicl.study.folds import Folds
from simicl.study.runs import finish

from .budget import study_of
from .features import write_features
from .train_retrieval import trained_retriever
from .workspace import PREPARED, Record, record_file, training_tables


@contextmanager
def teachers(kind: str, record: Record) -> Iterator[list[Teacher]]:
    """Each fold's. DVC cannot make only some scores wait for `features`, so it is done again."""
    with tempfile.TemporaryDirectory(dir="data", ignore_cleanup_errors=True) as scratch:
        write_features(read_record(record_file("features")), features := Path(scratch, "features"))
        yield _plain(record, features) if kind == "vanilla" else _retrievers(features)


def _plain(record: Record, features: Path) -> list[Teacher]:
    """The run of the first seed that each fold has."""
    study, plans = study_of(record, features), [Plan.of(own.pairs) for own in training_tables()]
    steps = find_budget(study, plans[0]).steps
    runs = [study.run(*own, steps) for own in zip(plans, record["seeds"], strict=True)]
    finish(runs, "vanilla")
    return [Teacher(run.trained(), features) for run in runs]


def _retrievers(features: Path) -> list[Teacher]:
    record, folds = read_record(record_file("train_retrieval")), Folds.load(PREPARED)
    encoder = RetrievalSettings.model_validate(record["settings"]).encoder
    photo_vectors(folds.table, encoder, features).save(vectors := features.with_name("vectors"))
    return [
        Teacher(trained_retriever(record, "model", own, folds.only(fold, "val"), vectors), vectors)
        for fold, own in enumerate(training_tables())
    ]
