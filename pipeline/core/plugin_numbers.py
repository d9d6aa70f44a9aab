"""What a scorer or a metric returns: one finite number for each row that it was given."""

import numpy as np
import pandas as pd

from .errors import InputError, bullet_list, first_line
from .plugins import Plugin


def numbers_from(plugin: Plugin, rows: pd.DataFrame, noun: str) -> np.ndarray:
    """`rows` has an `image`, and perhaps a `row`, by which an error names each `noun`."""
    returned = plugin(rows.copy())
    if returned is None:
        raise InputError(f"{plugin} returned nothing. It must return a number for each {noun}.")
    if isinstance(returned, pd.Series) and len(returned) == len(rows):
        # A Series that was sorted or grouped has the right length and the wrong order.
        if set(returned.index) != set(rows.index):
            raise InputError(
                f"{plugin} returned a Series whose index is not that of `{noun}s`. "
                f"Keep the index, or return a list in the order of the {noun}s."
            )
        returned = returned.sort_index()
    try:
        values = np.asarray(returned)
        if text := [value for value in values.ravel().tolist() if isinstance(value, str | bytes)]:
            raise TypeError(f"it returned text, such as {text[0][:40]!r}")
        numbers = np.where(pd.isna(values), np.nan, values).astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{plugin} must return numbers: {first_line(error)}") from error
    if numbers.shape != (len(rows),):
        got = f"{len(numbers)} scores" if numbers.ndim == 1 else f"the shape {numbers.shape}"
        raise InputError(f"{plugin} returned {got} for {len(rows)} {noun}s.")
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        names = rows["image"]
        if noun == "pair":
            names = "row " + rows["row"].astype("str") + ", " + names
        listed = bullet_list([f"{names[at]}: {numbers[at]}" for at in bad])
        raise InputError(f"{plugin} returned NaN or infinity for {len(bad)} {noun}(s):{listed}")
    return numbers
