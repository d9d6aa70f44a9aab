"""How likely a caption is to belong to another photo.

A pair's fit is its score, standardised by the scores of the file's captions with other photos.
Wrong pairs then lie around 0, whatever the encoder and the subject. The file is taken as a mixture
of those and of right pairs, whose share, mean and spread are estimated from it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

SURE = 0.95  # the mixture's chance for each dropped pair. Its heavy tails expect too little
HIGHEST_DROPPED = 0.3  # of the way from wrong pairs to right ones, where thin captions begin
LEAST_SEPARATION = 1.0  # of right pairs from wrong ones, below which nothing can be told
MOST_WRONG = 0.9
FITTED_QUANTILES = 2000
# What a small file is drawn towards, as if it had this many more pairs of each kind.
PRIOR_RIGHT, PRIOR_WRONG = 5.0, 0.25
USUAL_DEVIATION = 0.7  # of right pairs' fits


def _log_density(values: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    """Of a logistic distribution, whose tails are as heavy as those of real scores."""
    scale = deviation * np.sqrt(3) / np.pi
    density: np.ndarray = log_expit((values - mean) / scale) + log_expit((mean - values) / scale)
    return np.asarray(density - np.log(scale))


@dataclass(frozen=True)
class Mixture:
    wrong_share: float
    mean: float  # of the right pairs' fits
    deviation: float

    @classmethod
    def of(cls, fits: np.ndarray) -> Self:
        if not len(fits := fits[np.isfinite(fits)]):
            return cls(0.5, 0, 1)
        count = min(len(fits), FITTED_QUANTILES)
        sample = np.quantile(fits, (np.arange(count) + 0.5) / count, method="inverted_cdf")

        def loss(guess: np.ndarray) -> float:
            wrong, right, deviation = log_expit(guess[0]), log_expit(-guess[0]), np.exp(guess[2])
            likelihoods = np.logaddexp(
                wrong + _log_density(sample, 0, 1),
                right + _log_density(sample, guess[1], deviation),
            )
            unusual = guess[2] + (USUAL_DEVIATION / deviation) ** 2 / 2
            prior = PRIOR_WRONG * wrong + PRIOR_RIGHT * (right / 2 - unusual)
            return -float(likelihoods.mean() + prior / len(fits))

        # Half of the wrong pairs lie below 0, however the right ones are spread.
        most = min(0.999, 2 * (np.sum(fits < 0) + 2) / len(fits))
        starts = ([logit(s), np.quantile(fits, (1 + s) / 2), 0] for s in (most / 10, most * 0.7))
        bounds = [(-20, logit(most)), (None, None), (-2, 3)]
        best = min((minimize(loss, start, bounds=bounds) for start in starts), key=lambda r: r.fun)
        wrong_share, mean = float(expit(best.x[0])), float(best.x[1])
        # Lopsided fits can pass for a mixture, but only right pairs lift the mean of all above 0.
        if fits.mean() < (1 - wrong_share) * mean / 2:
            return cls(wrong_share, 0, 1)
        return cls(wrong_share, mean, float(np.exp(best.x[2])))

    @property
    def tells_apart(self) -> bool:
        return self.mean >= LEAST_SEPARATION and self.wrong_share <= MOST_WRONG

    def support(self, fits: np.ndarray) -> np.ndarray:
        """The log of how much likelier each fit is for a right pair than for a wrong one."""
        # Beyond the two means, the wider tail would win and turn the order round.
        fits = np.clip(fits, -1, self.mean + self.deviation)
        ratio: np.ndarray = _log_density(fits, self.mean, self.deviation) - _log_density(fits, 0, 1)
        return ratio

    def chance_of_wrong(self, fits: np.ndarray) -> np.ndarray:
        chances: np.ndarray = expit(logit(self.wrong_share) - self.support(fits))
        return chances

    def is_surely_wrong(self, fits: np.ndarray) -> np.ndarray:
        is_low = fits < HIGHEST_DROPPED * self.mean
        return np.asarray(is_low & (self.chance_of_wrong(fits) > SURE))


def fits_of(cosines: pd.Series | pd.DataFrame, evidence: pd.DataFrame) -> np.ndarray:
    spread = np.sqrt(np.square(evidence["spread"]).mean() + evidence["usual"].var(ddof=0))
    return np.array((cosines - evidence["usual"].mean()) / spread, dtype=np.float64)
