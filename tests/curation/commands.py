import pandas as pd
from typer.testing import CliRunner

from simicl.commands.main import app


def simicl(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def cleaned(rows, columns=("image", "caption"), more=()):
    """The findings that have a reason, by row, and the rows that came back."""
    pd.DataFrame(rows, columns=columns).to_csv("in.csv", index=False)
    simicl("clean", "in.csv", "-o", "out.csv", "--findings", "found.parquet", *more)
    codes = pd.read_parquet("found.parquet")["code"]
    back = pd.read_csv("out.csv", dtype=str, keep_default_na=False).to_numpy().tolist()
    return codes[~codes.isin(["", "weak"])].to_dict(), list(map(tuple, back))
