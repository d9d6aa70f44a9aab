"""Everything that is chosen after training. It sees the validation split and no other."""

from dataclasses import dataclass

import numpy as np

from .calibration import calibrate, trial_searches
from .collection import DIRECTIONS, Collection
from .confidence import Calibration
from .queries import sampled_queries
from .rejection import temperature_scores
from .reranking import Reranking, choose_reranking
from .retriever import Retriever
from .settings import PAPER_TEMPERATURE, VseEvaluateSettings


@dataclass(frozen=True)
class Choices:
    temperature_scores: dict[str, dict[float, float]]
    reranking: dict[str, Reranking]
    calibrations: dict[str, Calibration]

    @property
    def temperature(self) -> dict[str, float]:
        return {direction: chosen.temperature for direction, chosen in self.calibrations.items()}

    @property
    def beside_the_papers(self) -> dict[str, list[float]]:
        return {direction: [PAPER_TEMPERATURE, t] for direction, t in self.temperature.items()}


def choose(retriever: Retriever, validation: Collection, settings: VseEvaluateSettings) -> Choices:
    validation = validation.photos(0, settings.fold_photos)
    samples, rng = max(settings.samples), np.random.default_rng(settings.seed)
    candidates = dict.fromkeys(DIRECTIONS, (PAPER_TEMPERATURE, *settings.temperatures))
    scores = temperature_scores(sampled_queries(retriever, validation, candidates, [samples]))
    reranking = choose_reranking(retriever, validation)

    calibrations = {}
    for direction, candidate in reranking.items():
        temperature = max(settings.temperatures, key=scores[direction].__getitem__)
        unfitted = Calibration(temperature, samples, candidate.penalty * candidate.kept, 0, [])
        trials = list(trial_searches(retriever, validation, direction, unfitted, rng))
        calibrations[direction] = calibrate(trials, unfitted)
    return Choices(scores, reranking, calibrations)
