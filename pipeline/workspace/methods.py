"""A study's methods: simicl's and those of `define`, checked against the scorers and plug-ins."""

import re
from collections.abc import Iterator

from ..core.errors import InputError, bullet_list
from ..core.methods import COLUMN, METHODS, Method
from ..core.params import PARAMS_FILE
from ..core.plugins import METRIC, PACING, SCORER, Plugins
from ..curriculum.pacing import PACING_RULES
from ..evaluation.caption_metrics import DECIDING, METRICS, metric_named
from ..scoring.scorers import SCORERS
from ..study.verdict import GAIN_KEYS
from .schema import Params

NAME = re.compile(r"[A-Za-z0-9]([\w.-]{0,58}\w)?", re.ASCII)  # it names stages and files
RESERVED = "untuned"  # the pretrained captioner's row in the report
OWN_NAMES = {SCORER: [*SCORERS], PACING: [*PACING_RULES], METRIC: [*METRICS, *DECIDING, *GAIN_KEYS]}


def study_methods(params: Params, plugins: Plugins) -> dict[str, Method]:
    """Those that `methods` lists, with the values of `curriculum` filled in."""
    for plugin in plugins.values():
        if plugin.name in OWN_NAMES[plugin.kind]:
            raise InputError(f"{plugin} has the name of one of simicl's own. Choose another.")
    metric_named(params.report.metric, plugins)
    known = METHODS | params.define
    problems = [*_problems_of_definitions(params, plugins), *_problems_of_lists(params, known)]
    if problems:
        raise InputError(f"{PARAMS_FILE} is not valid:{bullet_list(problems)}")
    return {name: known[name].with_defaults(params.curriculum) for name in params.methods}


def teacher_of(method: Method) -> str | None:
    return SCORERS[method.score].teacher if method.score in SCORERS else None


def _problems_of_definitions(params: Params, plugins: Plugins) -> Iterator[str]:
    scorers = [*SCORERS, *(name for kind, name in plugins if kind == SCORER)]
    rules = [*PACING_RULES, *(name for kind, name in plugins if kind == PACING)]
    if params.curriculum.pacing not in rules:
        yield f"curriculum.pacing: {_unknown(PACING, params.curriculum.pacing, rules)}"
    taken = {*METHODS, RESERVED}
    for name, method in params.define.items():
        if not NAME.fullmatch(name):
            yield f"define.{name}: a name has up to 60 letters and digits, with - _ or . between"
        if name.lower() in taken:  # some file systems ignore case
            yield f"define.{name}: there is a method named {name.lower()!r} already"
        taken.add(name.lower())
        if method.score not in scorers and not method.column:
            valid = [*scorers, f"{COLUMN}NAME"]
            yield f"define.{name}.score: {_unknown('score', method.score, valid)}"
        if method.easy and method.score in SCORERS:
            yield f"define.{name}.easy: {method.score} knows its easy end. Use order: hard-first"
        if method.pacing and method.pacing not in rules:
            yield f"define.{name}.pacing: {_unknown(PACING, method.pacing, rules)}"


def _problems_of_lists(params: Params, known: dict[str, Method]) -> Iterator[str]:
    report = params.report
    if report.method not in known:
        yield f"report.method: {_unknown('method', report.method, list(known))}"
    if report.baseline is not None and report.baseline not in params.methods:
        yield f"report.baseline: {report.baseline!r} is not listed in methods"
    for name in params.methods:
        if name not in known:
            yield f"methods: {_unknown('method', name, list(known))}. Add your own under `define`"
            continue
        teacher = teacher_of(known[name])
        needs = f"methods: {name} scores pairs with the trained {teacher} model, so"
        if teacher == "retrieval" and not params.retrieval.enabled:
            yield f"{needs} retrieval.enabled must be true"
        if known[name].score == "uncertainty" and params.retrieval.model.is_adapter:
            yield (
                f"methods: {name} would put wrong pairs first, since an adapter's variance rises "
                "with the fit. Use simi-vse, or set retrieval.model.architecture to vse++"
            )
        if teacher == "vanilla" and teacher not in params.methods:
            yield f"{needs} vanilla must be listed too"


def _unknown(noun: str, name: str, valid: list[str]) -> str:
    return f"unknown {noun} {name!r}. Valid {noun}s: {', '.join(valid)}"
