"""A command or a stage may tune its process. A call from the user's program is a guest there."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_visits: list[object] = []


def is_guest() -> bool:
    """While it holds, nothing may be set that cannot be put back."""
    return bool(_visits)


@contextmanager
def as_guest() -> Iterator[None]:
    """Puts back what simicl, or a library that it imports late, sets for the whole process."""
    import torch

    with ExitStack() as leaving:
        _visits.append(None)
        leaving.callback(_visits.pop)
        leaving.enter_context(warnings.catch_warnings())
        leaving.callback(_restore_environment, dict(os.environ))
        leaving.callback(torch.set_rng_state, torch.get_rng_state())  # a new model draws weights
        convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
        leaving.callback(setattr, convolutions, "fp32_precision", convolutions.fp32_precision)
        convolutions.fp32_precision = "ieee"
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
