"""A method's plan for a trainer of the user's own.

It is made anew from today's file, which the store makes cheap. The study's stored plan serves only
where nothing else can, and only once DVC has shown that it is current.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..core.errors import InputError, bullet_list
from ..core.methods import COLUMN, COSINE_SCORERS, METHODS, CurriculumSettings, Method
from ..core.params import PARAMS_FILE, existing_root, read_params, read_yaml, section
from ..core.plugins import PACING, SCORER, Plugins, load_plugins, plugin_files
from ..core.progress import tell
from ..core.workspace_paths import PLANS, PREPARED
from ..curriculum.curriculum import build_curriculum
from ..curriculum.plan import Plan
from ..formats.cells import NO_VALUE
from ..formats.dataset import Layout
from ..formats.entries import held_out_photos, is_held_out
from ..formats.own_data import ADDRESS, AMBIGUOUS, MISSING, REMOTE, CaptionFile, OwnData
from ..formats.records import ANSWER, NO_PAIRS
from ..pairs.copies import originals
from ..pairs.source import SKIP_ADVICE, Pair, Source, inspect_photos, prepare_pairs, usable_pairs
from ..pairs.table import PairTable, original_of
from ..scoring.own import as_scores, column_scores, numbers_in, plugin_scores
from ..scoring.scorer import ScorerSettings

DEFAULTS = CurriculumSettings(L=3)
CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Study:
    """What the workspace in the current folder says, if there is one."""

    methods: dict[str, Method]
    curriculum: CurriculumSettings
    plugins: Plugins
    values: dict[str, Any] = field(default_factory=dict)  # all parameters
    dataset: Layout | None = None
    root: Path = Path()

    @classmethod
    def here(cls) -> Self:
        values = read_yaml(Path(PARAMS_FILE)) if Path(PARAMS_FILE).is_file() else None
        if not (isinstance(values, dict) and values.keys() >= {"datasets", "curriculum"}):
            return cls(METHODS, DEFAULTS, {})
        from .methods import study_methods  # and with it every model's settings
        from .schema import Params

        params, plugins = section(values := read_params(), Params), load_plugins(plugin_files())
        study_methods(params, plugins)  # which checks the definitions
        dataset, methods = params.datasets[params.dataset], METHODS | params.define
        study = cls(methods, params.curriculum, plugins, values, dataset)
        if not study.entry:
            return study
        return replace(study, root=existing_root(params.dataset, study.entry.root))

    @property
    def entry(self) -> CaptionFile | None:
        """Where its data set is a caption file."""
        return self.dataset if isinstance(self.dataset, CaptionFile) and self.dataset.file else None

    @property
    def has_one_split(self) -> bool:
        """With several folds, it holds no photo out for good."""
        return bool(self.values.get("folds", 1) == 1)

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


def needs_a_study(method: Method) -> bool:
    if method.repair or method.column:
        return method.repair
    from ..scoring.scorers import SCORERS

    return method.score in SCORERS and bool(SCORERS[method.score].teacher)


def stored_plan(study: Study, name: str) -> Plan:
    if study.values.get("noise", {}).get("rate"):
        raise InputError("This study makes captions wrong on purpose. Set noise.rate to 0 first.")
    if name not in study.values["methods"] or not (PLANS / name).is_dir():
        raise InputError(
            f"Only a study can plan {name}. List it in `methods`, and run `dvc repro`."
        )
    # DVC learns of the caption file, the photos and the plug-ins only from this quick stage.
    _dvc("repro", "--single-item", "fingerprint")
    stale = json.loads(_dvc("status", "--json", "--with-deps", f"curriculum@{name}"))
    if stale := sorted(stale.keys() - {"fingerprint"}):
        raise InputError(
            f"The data, a plug-in or a parameter has changed since {name} was planned, and so "
            f"{', '.join(stale)} must run again. Run `dvc repro` first."
        )
    return Plan.load(PLANS / name)


def _dvc(*words: str) -> str:
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])  # for `python`
    command, environment = [sys.executable, "-m", "dvc", *words], os.environ | {"PATH": path}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise InputError(f"DVC cannot tell whether the plan is current:\n{done.stderr.strip()}")
    return done.stdout


def published_photos(study: Study) -> tuple[Path, set[str]]:
    """Their folder, and those that the data set itself holds out, with their copies."""
    assert study.dataset
    table, listed = PairTable.load(PREPARED), study.dataset.read(study.values["dataset"], PREPARED)
    held_out = {pair.image for pair in listed.pairs if pair.given in ("val", "test")}
    images, original = table.pairs["image"], original_of(table.pairs)
    return table.photo_folder, set(images[original.isin(original[images.isin(held_out)])])


class Training(NamedTuple):
    """What of a file may be trained on."""

    source: Source  # with all of the file's pairs, and their inspection if it was needed
    held_out: set[str]
    copies: set[str]  # of those
    skipped: set[str]  # photos that are missing or broken

    @classmethod
    def of(cls, data: OwnData, source: Source, with_drawn_splits: bool) -> Self:
        held_out, absent = held_out_photos(data), (MISSING, AMBIGUOUS, REMOTE)
        skipped = {data.records[row].image for row, kind in data.unusable.items() if kind in absent}
        if not (held_out or with_drawn_splits or source.skip_broken):
            return cls(source, held_out, set(), skipped)
        answers = [
            Pair(record.image, record.caption, "", record.origin, row)
            for row, record in enumerate(data.records)
            if data.unusable.get(row) == ANSWER and not ADDRESS.match(record.image)
        ]
        found = inspect_photos(replace(source, pairs=[*source.pairs, *answers]))
        if with_drawn_splits:
            pairs = usable_pairs(source, found).pairs
            held_out |= set(pairs["image"][pairs["split"] != "train"])
        folder = source.place.photo_folder
        original = originals(found.miniatures, found.digests, folder) if held_out else {}
        taken = {original[photo] for photo in held_out & original.keys()}
        copies = {photo for photo, first in original.items() if first in taken} - held_out
        if source.skip_broken:
            skipped |= found.causes.keys()
        return cls(replace(source, inspection=found), held_out, copies, skipped)

    @property
    def left_out(self) -> set[str]:
        return (self.held_out | self.copies | self.skipped) - {""}

    def table(self, reads_photos: bool) -> PairTable:
        source, unwanted = self.source, self.held_out | self.copies
        pairs = [pair for pair in source.pairs if pair.image not in unwanted]
        if not (pairs and (reads_photos or source.skip_broken)):
            rows = [(pair.image, pair.caption, pair.row) for pair in pairs]
            listed = pd.DataFrame(rows, columns=["image", "caption", "row"])
            return PairTable(listed, source.place, source.notes)
        source = replace(source, pairs=pairs, keep_copies_together=False)
        found = inspect_photos(source)
        causes = {photo: cause for photo, cause in found.causes.items() if photo not in unwanted}
        return prepare_pairs(source, found._replace(causes=causes))


def new_plan(
    study: Study, method: Method, model: str | None, data: OwnData, training: Training
) -> Plan:
    plugin = study.plugins.get((SCORER, method.score))
    is_own = bool(plugin or method.column)
    if model and is_own:
        raise InputError(f"--model has no effect on the score {method.score}.")
    table = training.table(not is_own or method.reads_findings or bool(data.document.inspection))
    if method.column:
        table, own = _column(method, table, data, training)
    if table.pairs.empty:
        data.source(skip_broken=True)  # which may say why
        raise InputError(f"{data.document.files[0]} has no training pair.")
    for note in table.notes:
        tell(note)
    if is_own:
        own = plugin_scores(plugin, table) if plugin else own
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
    return ScoreSettings.model_validate(study.values.get("score", {})).of(scorer)


def _built_in(study: Study, scorer: str, model: str | None, table: PairTable) -> pd.DataFrame:
    from ..scoring.scorers import score_pairs, scoring_notes

    settings = _settings(study, scorer, model)
    scores = score_pairs(scorer, table, settings)
    for note in scoring_notes(scorer, table, settings):
        tell(note)
    return scores


def _column(
    method: Method, table: PairTable, data: OwnData, training: Training
) -> tuple[PairTable, np.ndarray]:
    """The texts that have a score, and their scores. A chat that is no pair may have one too."""
    column, left_out, notes = str(method.column), training.left_out, [*table.notes]
    others = [
        (record.image, record.caption, row)
        for row, record in enumerate(data.records)
        if data.unusable.get(row) in NO_PAIRS and not method.reads_findings
        if not (record.image in left_out or is_held_out(record))
    ]
    pairs, texts, names = table.pairs, [], dict[str, str]()
    if others:
        pairs = pd.concat([pairs, pd.DataFrame(others, columns=["image", "caption", "row"])])
        pairs = pairs.astype({"row": int}).sort_values("row", ignore_index=True)
    rows = pairs["row"].tolist()
    for start in range(0, len(rows), CELLS_AT_ONCE):
        found = data.document.other_cells(own := rows[start : start + CELLS_AT_ONCE])
        for row in own:
            names.update(found.get(row, {}))
            texts.append(found.get(row, {}).get(column, ""))
    if rows and column not in names:
        listed = ", ".join(names) or "none"
        raise InputError(f"The file has no column {column!r}. Its others: {listed}.")

    origins = [data.records[row].origin for row in rows]
    cells = pd.DataFrame({"origin": origins, "text": texts}, pairs.index, dtype="str")
    is_pair = pairs["row"].isin(table.pairs["row"])
    lacking = is_pair & cells["text"].str.strip().str.casefold().isin(NO_VALUE)
    if lacking.any():
        said = f"{lacking.sum()} pair(s) with no score in the column {column!r}"
        if not training.source.skip_broken:
            raise InputError(
                f"There are {said}:{bullet_list([*cells['origin'][lacking]])}\n{SKIP_ADVICE}"
            )
        notes.append(f"Skipped {said}.")
    kept = (is_pair & ~lacking) | np.isfinite(numbers_in(cells["text"]))
    scored = replace(table, pairs=pairs[kept].reset_index(drop=True), notes=notes)
    return scored, column_scores(column, cells[kept])
