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

    def text(self) -> str:
        return "\n\n".join([self.answer, *(section.text() for section in self.sections)])


def listed(names: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if names[1:] else names[0]


def warnings(notes: Sequence[str]) -> list[Section]:
    return [Section("Keep in mind", points=notes, is_warning=True)] if notes else []
