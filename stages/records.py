"""What decides each stage's result, beside the files that it reads.

A stage depends on its record, and on no code. It sees no parameter that is not in its record.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from simicl.core.files import files_digest, text_digest
from simicl.core.methods import COSINE_SCORERS, Method
from simicl.core.plugins import PACING, SCORER, Plugin, Plugins, files_behind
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
    "prepare": 1,
    "noise": 1,
    "score": 1,
    "findings": 1,
    "curriculum": 1,
    "features": 1,
    "test_sets": 1,
    "train": 1,
    "evaluate": 1,
    "untuned": 1,
    "teacher": 1,
    "teacher_of": 1,
    "train_retrieval": 1,
    "evaluate_retrieval": 1,
    "report": 2,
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
            },
            "noise": self._noise(),
            "findings": self._findings(),
            **self._captioning(),
            **self._teachers(),
            **self._retrieval(),
            "report": self._report(),
        }
        for stage, record in records.items():
            yield stage, "", record
        for name, method in self.methods.items():
            yield "score", name, self._score(method)
            yield "curriculum", name, self._curriculum(method)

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
        return record | self.pins.of(settings.models(), settings.fallbacks())

    def _curriculum(self, method: Method) -> Record:
        record: Record = {"method": method.model_dump()}
        if method.repair or method.rewrite:
            encoder = self._encoder_of("simi")
            record |= {"encoder": encoder} | self._with_fallback(encoder, method.writer)
        plugin = self.plugins.get((PACING, method.pacing or ""))
        return record | _plugin_record(plugin) if plugin else record

    def _captioning(self) -> dict[str, Record]:
        params, model = self.params, self.params.model
        captioner = model.pretrained if model.is_pretrained else None
        models = [captioner] if captioner else []
        features: Record = {"settings": params.features.model_dump(), "captioner": captioner}
        is_searched = params.retrieval.enabled and not params.retrieval.encoder
        features["pooled"] = is_read = is_searched or not captioner
        features |= self.pins.of([params.features.encoder] * is_read + models)
        test_sets = {"test_sets": params.test_sets, "drawn": self._drawn(params.test_sets)}
        train = {"model": model.in_effect(), "train": params.train.in_effect()}
        evaluate = {"settings": params.evaluate.model_dump()}
        untuned = model.model_dump(include={"pretrained", "prompt", "max_tokens", "max_pixels"})
        return {
            "features": features,
            "test_sets": test_sets | features,
            "train": train | self._vocabulary() | self.pins.of(models),
            "evaluate": evaluate,
            "untuned": {"model": untuned} | evaluate if captioner else {"model": {}},
        }

    def _vocabulary(self) -> Record:
        params = self.params
        return {} if params.model.is_pretrained else {"vocabulary": params.vocabulary.model_dump()}

    def _teachers(self) -> dict[str, Record]:
        teaches = any(teacher_of(method) == "vanilla" for method in self.methods.values())
        taught = {name: m.score for name, m in self.params.define.items() if teacher_of(m)}
        return {
            "teacher": {"seed": self.params.seeds[0] if teaches else None},
            "teacher_of": {"taught": taught},
        }

    def _report(self) -> Record:
        params = self.params
        return self._vocabulary() | {
            "settings": params.report.model_dump(),
            "methods": params.methods,
            "definitions": {name: method.model_dump() for name, method in self.methods.items()},
            "seeds": params.seeds,
            "dataset": params.dataset,
            "is_drawn": bool(self._drawn([params.dataset])),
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
