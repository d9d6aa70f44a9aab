"""Choose on validation, then make the retrieval paper's table and analyses on test."""

from simicl.core.files import read_record, write_json, write_record
from simicl.pairs.table import PairTable
from simicl.retrieval.collection import Collection, PhotoVectors, photo_vectors
from simicl.retrieval.hyperparameters import AVERAGED, RetrievalSettings, VseEvaluateSettings

from .workspace import (
    METRICS,
    PREPARED,
    RETRIEVAL_EVALUATION,
    RETRIEVAL_MODEL,
    RETRIEVAL_TRAINED,
    TEST_SET_INDEX,
    TEST_SETS,
    Record,
    run,
)


def other_domains(encoder: str | None) -> dict[str, Collection]:
    collections = {}
    for name in read_record(TEST_SET_INDEX)["test_sets"]:
        table = PairTable.load(TEST_SETS / name)
        vectors = photo_vectors(table, encoder, TEST_SETS / name / "features")
        collections[name] = Collection.of(table.pairs, vectors)
    return collections


def evaluate(trained: RetrievalSettings, settings: VseEvaluateSettings) -> None:
    # Imported here, so that the stage ends at once when it is switched off.
    from simicl.core.hardware import keep_freed_memory, make_repeatable
    from simicl.report.retrieval import summary_text, uncertainty_metrics, write_study
    from simicl.retrieval.confidence import save_calibrations
    from simicl.retrieval.retriever import Retriever
    from simicl.retrieval.study import choose, run_study
    from simicl.retrieval.training import validation_score

    table, vectors = PairTable.load(PREPARED), PhotoVectors.load(RETRIEVAL_TRAINED / "vectors")
    validation, test = (Collection.of(table.only(s).pairs, vectors) for s in ("val", "test"))
    retriever = Retriever.load(RETRIEVAL_TRAINED / "model")
    baseline = Retriever.load(RETRIEVAL_TRAINED / "baseline") if trained.train.baseline else None
    keep_freed_memory()
    make_repeatable(settings.seed)

    choices = choose(retriever, validation, settings)
    retriever.save(RETRIEVAL_MODEL)
    save_calibrations(RETRIEVAL_MODEL, choices.calibrations)
    study = run_study(retriever, baseline, test, other_domains(trained.encoder), choices, settings)
    write_study(study, choices, table.photo_folder, RETRIEVAL_EVALUATION)

    best = validation_score(retriever, validation.photos(0, trained.train.validation_photos))
    write_json(METRICS / "retrieval.json", study.table[AVERAGED])
    write_json(METRICS / "retrieval_val.json", {"recall_sum": round(best, 2)})
    write_json(METRICS / "uncertainty.json", uncertainty_metrics(study, choices))
    print(f"\n{summary_text(study, choices)}\n")


def main(record: Record) -> None:
    trained = RetrievalSettings.model_validate(read_record(RETRIEVAL_TRAINED / "settings.json"))
    if trained.enabled:
        evaluate(trained, VseEvaluateSettings.model_validate(record["settings"]))
        return
    for folder in (RETRIEVAL_MODEL, RETRIEVAL_EVALUATION):
        write_record(folder / "off.json", {})
    for name in ("retrieval", "retrieval_val", "uncertainty"):
        write_json(METRICS / f"{name}.json", {})


if __name__ == "__main__":
    run("evaluate_retrieval", main)
