"""A method's plan for a trainer of the user's own: the study's stored one, or one made now."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.files import read_record, read_table
from ..core.methods import COLUMN, COSINE_SCORERS, METHODS, CurriculumSettings, Method
from ..core.params import PARAMS_FILE, existing_root, read_params, read_yaml, section
from ..core.plugins import PACING, SCORER, Plugins, load_plugins, plugin_files
from ..core.progress import tell
from ..curriculum.curriculum import build_curriculum
from ..curriculum.plan import Plan
from ..formats.own_data import CaptionFile, OwnData
from ..pairs.source import Pair, prepare_pairs
from ..pairs.table import PAIRS_FILE, PairTable
from ..scoring.own import as_scores, column_scores, plugin_scores
from ..scoring.scorer import ScorerSettings

DEFAULTS = CurriculumSettings(L=3)
PREPARED, TRAINING, PLANS = Path("data/prepared"), Path("data/training"), Path("data/plans")
RECORDS = Path("data/fingerprints/curriculum")
CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Study:
    """What the workspace in the current folder says, if there is one."""

    methods: dict[str, Method]
    curriculum: CurriculumSettings
    plugins: Plugins
    scorers: dict[str, object]  # the section `score`
    entry: CaptionFile | None = None  # where its data set is a caption file
    root: Path = Path()

    @classmethod
    def here(cls) -> Self:
        values = read_yaml(Path(PARAMS_FILE)) if Path(PARAMS_FILE).is_file() else None
        if not (isinstance(values, dict) and values.keys() >= {"datasets", "curriculum"}):
            return cls(METHODS, DEFAULTS, {}, {})
        from .methods import study_methods  # and with it every model's settings
        from .schema import Params

        params, plugins = section(values := read_params(), Params), load_plugins(plugin_files())
        study_methods(params, plugins)  # which checks the definitions
        study = cls(METHODS | params.define, params.curriculum, plugins, values["score"])
        if not (isinstance(entry := params.datasets[params.dataset], CaptionFile) and entry.file):
            return study
        return replace(study, entry=entry, root=existing_root(params.dataset, entry.root))

    @property
    def file(self) -> Path | None:
        return self.root / Path(str(self.entry.file)).expanduser() if self.entry else None

    @property
    def is_on_a_part(self) -> bool:
        """Of the user's file, so that its plans lack pairs that the user trains on."""
        return bool(self.entry and any(self.entry.limits().values()))

    def method(self, name: str, buckets: int | None, easy: str | None) -> Method:
        if not (name in self.methods or name.startswith(COLUMN)):
            names = ", ".join([*self.methods, f"{COLUMN}NAME"])
            raise InputError(f"There is no method {name!r} here. The methods: {names}.")
        if easy and name in self.methods:
            raise InputError(f"--easy is for {COLUMN}NAME. {name} knows its easy end.")
        method = self.methods.get(name) or Method.model_validate({"score": name, "easy": easy})
        if method.condition:
            raise InputError(f"{name} gives the captioner a further input, which no order can.")
        if method.weight != "equal":
            raise InputError(f"{name} gives each pair a weight, which no order can.")
        if buckets and method.order == "none":
            raise InputError(f"{name} has no order, so leave out --buckets.")
        return method.model_copy(update={"L": buckets or method.L}).with_defaults(self.curriculum)


def stored_plan(name: str, method: Method) -> Plan | None:
    if method.column and name == method.score:
        return None
    if not ((PLANS / name).is_dir() and (RECORDS / f"{name}.json").is_file()):
        return None
    if Method.model_validate(read_record(RECORDS / f"{name}.json")["method"]) != method:
        raise InputError(f"{name} has changed since its plan was made. Run `dvc repro` first.")
    if read_table(TRAINING / PAIRS_FILE)["swapped"].any():
        raise InputError("This study made captions wrong on purpose. Set noise.rate to 0 first.")
    return Plan.load(PLANS / name)


def study_pairs() -> PairTable:
    return PairTable.load(PREPARED)


def held_out_by_study(data: OwnData, is_part: bool) -> set[str]:
    """With the splits that it draws, and after the copies of a photo have moved together."""
    if PREPARED.is_dir() and not is_part:
        _check_unchanged(data, pairs := study_pairs().pairs)
    else:
        pairs = prepare_pairs(data.usable).pairs
    return set(pairs["image"][pairs["split"] != "train"])


def _check_unchanged(data: OwnData, pairs: pd.DataFrame) -> None:
    """A stored plan names pairs by their rows, which an edit of the file moves."""
    now = {pair.row: pair for pair in data.usable.pairs}
    for row, image, caption, split in pairs[["row", "image", "caption", "split"]].to_numpy():
        pair = now.pop(row, None)
        if not pair or pair[:2] != (image, caption) or pair.given not in ("", "train", split):
            break
    else:
        if data.usable.skip_broken or not now:
            return
    raise InputError(f"{data.document.files[0]} has changed since the study. Run `dvc repro`.")


def training_table(data: OwnData, held_out: Collection[str], reads_photos: bool) -> PairTable:
    source = data.usable
    if not (pairs := [pair for pair in source.pairs if pair.image not in held_out]):
        raise InputError(f"{data.document.files[0]} has no training pair.")
    if reads_photos or source.inspection:
        return prepare_pairs(replace(source, pairs=pairs))
    names = ("image", "caption", "row")
    columns = {name: [pair[Pair._fields.index(name)] for pair in pairs] for name in names}
    return PairTable(pd.DataFrame(columns), source.place, source.notes)


def new_plan(
    study: Study, method: Method, model: str | None, data: OwnData, held_out: Collection[str]
) -> Plan:
    plugin = study.plugins.get((SCORER, method.score))
    is_own = bool(plugin or method.column)
    if model and is_own:
        raise InputError(f"--model has no effect on the score {method.score}.")
    if method.repair:
        raise InputError("Only a study moves captions. List the method there, and run `dvc repro`.")
    table = training_table(data, held_out, not is_own or method.reads_findings)
    for note in table.notes:
        tell(note)
    if is_own:
        own = plugin_scores(plugin, table) if plugin else _column(str(method.column), table, data)
        if own.min() == own.max():
            tell(f"Warning: {method.score} gives all pairs one score, so the buckets mean nothing.")
        scores = as_scores(table, own, method.easy)
    else:
        scores = _built_in(study, method.score, model, table)
    rewriter = None
    if method.reads_findings:
        from ..curation.findings import Models, find, with_findings
        from ..curation.rewriting import new_captions

        judge = method.score if method.score in COSINE_SCORERS else "simi"
        unsplit = replace(table, pairs=table.pairs.assign(split=""))
        models = Models(_settings(study, judge, model).models()[0])
        scores = with_findings(scores, find(unsplit, models).table, method)
        rewriter = partial(new_captions, unsplit, method.writer, models)
    rule = study.plugins.get((PACING, str(method.pacing)))
    return build_curriculum(scores, method, rule, rewriter).plan()


def _settings(study: Study, scorer: str, model: str | None) -> ScorerSettings:
    from ..scoring.scorers import ScoreSettings, standalone_settings

    if model:
        return standalone_settings(scorer, model)
    return ScoreSettings.model_validate(study.scorers).of(scorer)


def _built_in(study: Study, scorer: str, model: str | None, table: PairTable) -> pd.DataFrame:
    from ..scoring.scorers import SCORERS, score_pairs, scoring_notes

    if SCORERS[scorer].teacher:
        raise InputError(f"{scorer} needs a trained model. Run a study with it, and order there.")
    settings = _settings(study, scorer, model)
    scores = score_pairs(scorer, table, settings)
    for note in scoring_notes(scorer, table, settings):
        tell(note)
    return scores


def _column(column: str, table: PairTable, data: OwnData) -> np.ndarray:
    rows, parts = table.pairs["row"].tolist(), []
    for start in range(0, len(rows), CELLS_AT_ONCE):
        cells = data.document.other_cells(own := rows[start : start + CELLS_AT_ONCE])
        if not start and not any(column in row for row in cells.values()):
            others = ", ".join(dict.fromkeys(name for row in cells.values() for name in row))
            raise InputError(f"The file has no column {column!r}. Its others: {others or 'none'}.")
        listed = [(data.records[row].origin, cells.get(row, {}).get(column, "")) for row in own]
        parts.append(column_scores(column, pd.DataFrame(listed, columns=["origin", "text"])))
    return np.concatenate(parts)
