import pytest
from typer.testing import CliRunner

from simicl.commands.main import app


@pytest.fixture
def simicl(flickr, monkeypatch):
    """Runs in the data's folder, where captions.csv holds its pairs."""
    monkeypatch.chdir(flickr)
    lines = (line.split("\t") for line in (flickr / "Flickr8k.token.txt").read_text().splitlines())
    rows = "".join(f'{name[:-2]},"{caption}"\n' for name, caption in lines)
    (flickr / "captions.csv").write_text(f"image,caption\n{rows}")
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def add_rows(flickr, simicl):
    def add(*rows):
        with (flickr / "captions.csv").open("a", encoding="utf-8") as file:
            file.writelines(f"{row}\n" for row in rows)

    return add
