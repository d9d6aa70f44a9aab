"""What the terminal and the report both say of a retrieval study's stored tables.

It imports no model, so that the report stage does not depend on one.
"""

import pandas as pd

MEASURES_SHOWN = ["direction", "measure", "R@1", "surer half", "gain", "validation"]
RELIABILITY_SHOWN = ["direction", "gallery", "confidence", "right", "warned", "absent_auroc"]


def measure_sentences(measures: pd.DataFrame) -> list[str]:
    """Which measure of doubt won on validation, for each direction."""
    free = "It needs no MC dropout, so a search uses one pass, and not the paper's method."
    papers = "That is the paper's MC dropout, which a search uses."
    return [
        f"For {row.direction}, the best measure on validation was {row.measure}. "
        + (free if row.one_pass else papers)
        for row in measures[measures["chosen"]].itertuples()
    ]
