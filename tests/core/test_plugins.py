import sys
from pathlib import Path

import pytest

from simicl.core.plugins import METRIC, files_behind, load_plugins

OWN = "from simicl.api import metric\n@metric('own')\ndef own(photos):\n    {}\n    return 1\n"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Of a statement in its function, further files, and links to them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, "lib"])

    def make(statement, files=None, links=None):
        files = {"plugins/own.py": OWN.format(statement), "plugins/other.py": ""} | (files or {})
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        for name, target in (links or {}).items():
            Path(name).symlink_to(target)
        return load_plugins([Path("plugins/own.py")])[METRIC, "own"]

    return make


def behind(plugin):
    return {file.as_posix() for file in files_behind(plugin)} - {"plugins/own.py"}


def test_a_metric_is_registered(plugin):
    own = plugin("pass")
    assert own(None) == 1 and str(own) == "The metric 'own' (plugins/own.py)"


@pytest.mark.parametrize(
    ("statement", "files"),
    [
        ("import a", {"plugins/a.py": "import b", "plugins/b.py": "import a, own"}),
        ("import pack", {"plugins/pack/__init__.py": "import b", "plugins/b.py": ""}),
        ("from pack.a import f", {"plugins/pack/a.py": "from b import f", "plugins/b.py": ""}),
        ("import src.x.a", {"src/x/a.py": "from ..b import f", "src/b.py": "print 'old'"}),
        ("import a", {"lib/a.py": "import b", "b.py": ""}),
    ],
)
def test_imports_are_followed_to_their_end(plugin, statement, files):
    assert behind(plugin(statement, files)) == set(files)


@pytest.mark.parametrize("statement", ["__import__(photos)", "from importlib import import_module"])
def test_an_import_by_text_may_reach_any_neighbour(plugin, statement):
    assert behind(plugin(statement)) == {"plugins/other.py"}


def test_links_are_followed_but_not_in_circles(plugin):
    files = {"far/pack/a.py": "import other", "far/pack/w.bin": "", "far/b.py": "import c"}
    links = {"plugins/pack": "../far/pack", "plugins/b.py": "../far/b.py", "plugins/gone": "none"}
    links |= {"plugins/up": "..", "far/pack/again": "."}
    assert behind(plugin("import pack.a, b", files | {"far/c.py": ""}, links)) == {
        *(f"plugins/{name}" for name in ("pack/a.py", "pack/w.bin", "b.py", "other.py")),
        "far/c.py",
    }
