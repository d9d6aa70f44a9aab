"""What each method of a study is."""

from collections.abc import Mapping

import pandas as pd

from ..core.methods import Method, describe
from .comparison import Comparison, baseline_label
from .detection import changes
from .sections import Section

ROLES = {
    "vanilla": "vanilla shows whether a method helps at all",
    "random": "random shows whether it is the order that helps, or just starting with fewer pairs",
}
BASELINES = {
    "constant": "Every photo gets one typical training caption.",
    "nearest": "A photo gets the caption of the most similar training photo.",
    "consensus": "A photo gets the caption on which its ten most similar training photos agree.",
    "shuffled": "The best method's captions, each given to another photo.",
    "untuned": "The pretrained model before fine-tuning.",
}


def methods_section(
    comparison: Comparison, methods: Mapping[str, Method], curricula: Mapping[str, pd.DataFrame]
) -> Section:
    terms = [
        (name, f"{describe(methods[name])} {changes(curricula[name])}".strip())
        for name in comparison.ranked()
    ]
    terms += [(baseline_label(name), BASELINES[name]) for name in comparison.baselines.methods]
    roles = [role for control, role in ROLES.items() if control in comparison.methods]
    note = "A pair is a photo with one caption, and a bucket is a group of pairs that join at once."
    if roles:
        note += f" The control{'s:' if roles[1:] else ''} {', and '.join(roles)}."
    return Section("The methods", terms=terms, note=note)
