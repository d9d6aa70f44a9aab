"""A part of the report, which the page and the terminal both show."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Section:
    """Shown in the order of its fields."""

    heading: str
    answer: str = ""
    rows: Sequence[dict[str, str]] = ()  # the first column names the row
    terms: Sequence[tuple[str, str]] = ()  # a name, and what it stands for
    points: Sequence[str] = ()
    note: str = ""  # how to read the rest
    is_warning: bool = False

    @property
    def columns(self) -> list[str]:
        fullest_first = sorted(self.rows, key=len, reverse=True)
        return list(dict.fromkeys(column for row in fullest_first for column in row))

    def text(self) -> str:
        cells = [[row.get(column, "-") for column in self.columns] for row in self.rows]
        alignment = ["left"] + ["right"] * (len(self.columns) - 1)
        table = cells and tabulate(cells, self.columns, disable_numparse=True, colalign=alignment)
        terms = [f"{name}: {meaning}" for name, meaning in self.terms]
        parts = [f"== {self.heading} ==", self.answer, table, *terms, *self.points, self.note]
        return "\n".join(part for part in parts if part)


@dataclass(frozen=True)
class Summary:
    answer: str
    sections: Sequence[Section]
    design: str = ""  # how the answer was reached

    def text(self) -> str:
        parts = [self.answer, self.design, *(section.text() for section in self.sections)]
        return "\n\n".join(filter(None, parts))


def figure(value: float, scale: float | None = None, sign: str = "") -> str:
    """With more decimals on a small `scale`, such as that of a share."""
    scale = abs(value if scale is None else scale)
    return f"{value:{sign}z.{1 if scale >= 1 or not scale else 2 if scale >= 0.1 else 3}f}"


def rounded(value: float) -> float:
    """For a metrics file."""
    return round(float(value), 2 if abs(value) >= 1 else 4)


def listed(names: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if names[1:] else names[0]


def warnings(notes: Sequence[str]) -> list[Section]:
    return [Section("Keep in mind", points=notes, is_warning=True)] if notes else []
