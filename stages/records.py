"""What decides each stage's result, beside the files that it reads.

A stage depends on its record, and on no code. It sees no parameter that is not in its record.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from simicl.core.files import files_digest, text_digest
from simicl.core.methods import COSINE_SCORERS, Method
from simicl.core.plugins import METRIC, PACING, SCORER, Plugin, Plugins, files_behind
from simicl.curation.noise import NoiseSettings
from simicl.formats.dataset import FileLayout
from simicl.scoring.scorers import SCORERS
from simicl.scoring.similarity import MULTILINGUAL
from simicl.workspace.methods import teacher_of
from simicl.workspace.pins import Pins
from simicl.workspace.release import IS_CHECKOUT, LIBRARY, content_digest
from simicl.workspace.schema import Params

from .workspace import Record

# Raise one when its stage gives another result from the same inputs, and run `make results`.
VERSIONS = {
    "prepare": 2,
    "noise": 1,
    "score": 2,
    "findings": 3,
    "curriculum": 3,
    "features": 2,
    "test_sets": 2,
    "budget": 1,
    "train": 4,
    "evaluate": 2,
    "train_retrieval": 2,
    "evaluate_retrieval": 1,
    "report": 3,
}
# The keys of `retrieval` that only one of its architectures reads.
OF_THE_ADAPTER = {"adapter_width", "adapter_batch_pairs"}
OF_VSE = {"joint_width", "word_width", "gru_width", "min_count", "max_words"}
OF_VSE |= {"batch_pairs", "margin", "summed_epochs"}


@cache
def stamp(stage: str) -> Record:
    """In a checkout of simicl the source counts too, so that a developer sees no stale result."""
    source = {"source": files_digest(source_of(stage))} if IS_CHECKOUT else {}
    return {"version": VERSIONS[stage], **source}


@cache
def source_of(stage: str) -> frozenset[Path]:
    """Its module, and the stages and whole packages that it imports, directly or not."""
    places = [Path(__file__).with_name(f"{stage}.py")]
    for place in places:  # which grows
        places += [other for other in _imported_by(place) if other not in places]
    return frozenset(file for place in places for file in _files(place))


@cache
def _imported_by(place: Path) -> set[Path]:
    code = "".join(file.read_text("utf-8") for file in _files(place) if file.suffix == ".py")
    packages = {LIBRARY / name for name in re.findall(r"from (?:simicl|\.)\.(\w+)", code)}
    stages = re.findall(r"from \.(\w+)", code) if place.is_file() else []
    return packages | {place.with_name(f"{name}.py") for name in stages}


def _files(place: Path) -> list[Path]:
    return [file for file in (place, *place.glob("[!.]*")) if file.is_file()]


class Records:
    def __init__(
        self, params: Params, methods: dict[str, Method], plugins: Plugins, pins: Pins
    ) -> None:
        self.params, self.methods, self.plugins, self.pins = params, methods, plugins, pins

    def __iter__(self) -> Iterator[tuple[str, str, Record]]:
        """Each stage, its method if it has a record for each, and the record."""
        params = self.params
        records = {
            "prepare": {
                "dataset": params.dataset,
                "drawn": self._drawn([params.dataset]),
                "part": params.datasets[params.dataset].limits(),
                "folds": params.folds,
                "seed": getattr(params.datasets[params.dataset], "seed", 0),
            },
            "noise": self._noise(),
            "findings": self._findings(),
            "features": self._features(),
            "test_sets": self._features()
            | {"test_sets": params.test_sets, "drawn": self._drawn(params.test_sets)},
            "budget": {"runs": self._runs()},
            "evaluate": self._evaluate(),
            **self._retrieval(),
            "report": self._report(),
        }
        for stage, record in records.items():
            yield stage, "", record
        for name, method in self.methods.items():
            yield "score", name, self._score(method)
            yield "curriculum", name, self._curriculum(method)
            yield "train", name, self._train(method)

    def _drawn(self, names: list[str]) -> Record:
        entries = {name: self.params.datasets[name] for name in names}
        return {n: e.model_dump() for n, e in entries.items() if not isinstance(e, FileLayout)}

    def _encoder_of(self, scorer: str) -> str:
        return self.params.score.of(scorer).models()[0]

    def _noise(self) -> Record:
        noise = self.params.noise if self.params.noise.rate else NoiseSettings()
        record: Record = {"settings": noise.model_dump()}
        if noise.kind == "similar":
            record |= {"encoder": (encoder := self._encoder_of("simi"))} | self.pins.of([encoder])
        return record

    def _findings(self) -> Record:
        """Methods always ask simi's encoder. For the report alone, none is downloaded."""
        used = {"simi" if m.reads_findings else m.score for m in self.methods.values()}
        if not (scorers := [name for name in COSINE_SCORERS if name in used]):
            return {"encoder": None}
        encoder = self._encoder_of(scorers[0])
        record = {"encoder": encoder, "check_references": self.params.report.check_references}
        return record | self._with_fallback(encoder)

    def _with_fallback(self, encoder: str, writer: str | None = None) -> Record:
        fallbacks = [MULTILINGUAL[encoder]] if encoder in MULTILINGUAL else []
        return self.pins.of(filter(None, [encoder, writer]), fallbacks)

    def _score(self, method: Method) -> Record:
        record: Record = {"score": method.score, "easy": method.easy}
        if method.column:
            return record | {"column": method.column}
        if method.score not in SCORERS:
            return record | _plugin_record(self.plugins[SCORER, method.score])
        settings = self.params.score.of(method.score)
        record["settings"] = self.params.score.model_dump(include={method.score})
        if teacher := teacher_of(method):
            return record | self._teacher(teacher)
        record["models"] = settings.models()
        return record | self.pins.of(settings.models(), settings.fallbacks())

    def _teacher(self, kind: str) -> Record:
        """All that decides the trained model that a score needs, which its stage makes itself."""
        params, features = self.params, self._features()
        record: Record = {"features": stamp("features") | features, "commits": features["commits"]}
        if kind == "retrieval":
            own = stamp("train_retrieval") | self._retrieval()["train_retrieval"]
            return record | {"retrieval": own, "commits": record["commits"] | own["commits"]}
        first = {seed % params.folds: seed for seed in reversed(params.seeds)}
        seeds = [first.get(fold, fold) for fold in range(params.folds)]
        return record | {"runs": self._runs(), "budget": stamp("budget"), "seeds": seeds}

    def _curriculum(self, method: Method) -> Record:
        record: Record = {"method": method.model_dump()}
        if method.repair or method.rewrite:
            encoder = self._encoder_of("simi")
            record |= {"encoder": encoder} | self._with_fallback(encoder, method.writer)
        plugin = self.plugins.get((PACING, method.pacing or ""))
        return record | _plugin_record(plugin) if plugin else record

    def _features(self) -> Record:
        params, model = self.params, self.params.model
        captioner = model.pretrained if model.is_pretrained else None
        record: Record = {"settings": params.features.model_dump(), "captioner": captioner}
        return record | self.pins.of(filter(None, [params.features.encoder, captioner]))

    def _runs(self) -> Record:
        """Whichever stage asks for a run, it has this one name."""
        params = self.params
        recipe = {"model": params.model.in_effect(), "train": params.train.in_effect()}
        return stamp("train") | {"recipe": recipe | self._vocabulary()}

    def _train(self, method: Method) -> Record:
        is_random = method.score == "random"
        return {
            "runs": self._runs(),
            "seeds": self.params.seeds,
            "decoding": self.params.evaluate.decoding().model_dump(),
            "is_random": is_random,
            "drops_at_random": is_random and isinstance(method.drop, float) and not method.rewrite,
        }

    def _evaluate(self) -> Record:
        params, metric = self.params, self.params.report.metric
        record: Record = {"settings": params.evaluate.model_dump(), "metric": metric}
        record |= {"methods": params.methods, "seeds": params.seeds}
        record |= {"runs": self._runs()} if params.model.is_pretrained else {}
        plugin = self.plugins.get((METRIC, metric))
        return record | _plugin_record(plugin) if plugin else record

    def _vocabulary(self) -> Record:
        params = self.params
        return {} if params.model.is_pretrained else {"vocabulary": params.vocabulary.model_dump()}

    def _report(self) -> Record:
        params = self.params
        return {
            "recipe": self._runs()["recipe"],
            "settings": params.report.model_dump(),
            "definitions": {name: method.model_dump() for name, method in self.methods.items()},
            "seeds": params.seeds,
            "dataset": params.dataset,
            "methods": params.methods,
        }

    def _retrieval(self) -> dict[str, Record]:
        retrieval = self.params.retrieval
        if not retrieval.enabled:
            return {"train_retrieval": {"settings": {"enabled": False}}, "evaluate_retrieval": {}}
        unread = OF_VSE if retrieval.model.is_adapter else OF_THE_ADAPTER
        settings = retrieval.model_dump(
            exclude={"evaluate": True, "model": unread, "train": unread}
        )
        pins = self.pins.of([retrieval.encoder or self.params.features.encoder])
        return {
            "train_retrieval": {"settings": settings} | pins,
            "evaluate_retrieval": {"settings": retrieval.evaluate.model_dump()} | pins,
        }


def _plugin_record(plugin: Plugin) -> Record:
    files = (f"{file.as_posix()} {content_digest(file)}\n" for file in files_behind(plugin))
    return {"plugin": {"file": plugin.file.as_posix(), "sha256": text_digest("".join(files))}}
