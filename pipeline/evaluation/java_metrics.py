"""METEOR and SPICE through pycocoevalcap's Java programs, guarded against their ways of hanging.

Its SPICE class is not used: that downloads CoreNLP unasked, writes into its own package folder,
prints to standard output and hides why Java failed.
"""

import json
import re
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from pycocoevalcap.meteor import meteor
from pycocoevalcap.spice import get_stanford_models as corenlp
from pycocoevalcap.spice.spice import SPICE_JAR

from .references import Tokenised

# With a decimal comma, both write numbers that cannot be read back.
LOCALE = ["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]
# Most of its time goes to loading the paraphrase table, which these two speed up.
METEOR_OPTIONS = ["-Xmx2G", "-Xms1G", "-XX:+UseParallelGC"]
FOLDER = Path(corenlp.SPICEDIR)
NEWEST_JAVA = 14  # later ones have no JavaScript engine, with which SPICE writes its result


class MetricUnavailableError(Exception):
    """The message says why the metric cannot be computed here."""


def jar_command(jar: Path, *options: str) -> list[str]:
    java = shutil.which("java")
    if java is None:
        raise MetricUnavailableError("it needs Java, and there is no `java` on the PATH")
    return [java, *LOCALE, *options, "-jar", str(jar)]


def java_failure(standard_error: bytes, otherwise: object) -> MetricUnavailableError:
    lines = standard_error.decode(errors="replace").strip().splitlines()
    named = [line for line in lines if "Exception" in line or "Error" in line]
    return MetricUnavailableError(f"Java failed: {[*named, *lines, str(otherwise)][0]}")


class _Client(meteor.Meteor):  # type: ignore[misc]
    """pycocoevalcap's protocol, spoken to a process that we own.

    The original starts Java in the user's locale, where a decimal comma breaks it, and then
    waits in its destructor for a lock that the failure left held.
    """

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.meteor_p = process
        self.lock = threading.Lock()

    def __del__(self) -> None:
        pass


class Meteor:
    """Starts Java at once, so that it loads while the caller works, and keeps it until `close`."""

    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: subprocess.Popen[bytes] | MetricUnavailableError
        try:
            command = jar_command(
                Path(meteor.__file__).with_name(meteor.METEOR_JAR), *METEOR_OPTIONS
            )
            self._process = subprocess.Popen(
                [*command, "-", "-", "-stdio", "-l", "en", "-norm"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
            )
        except MetricUnavailableError as reason:
            self._process = reason
        except OSError as error:
            self._process = java_failure(b"", error)

    def score(self, references: Tokenised, captions: Tokenised) -> float:
        if isinstance(self._process, MetricUnavailableError):
            raise self._process
        try:
            return float(_Client(self._process).compute_score(references, captions)[0])
        except (OSError, ValueError) as error:
            self._errors.seek(0)
            reason = java_failure(self._errors.read(), error)
            self.close()
            self._process = reason
            raise reason from error

    def close(self) -> None:
        if not isinstance(self._process, MetricUnavailableError):
            self._process.kill()
            with suppress(OSError):  # closing a broken pipe fails too
                self._process.communicate()
        self._errors.close()


def spice_score(references: Tokenised, captions: Tokenised) -> float:
    command = jar_command(FOLDER / SPICE_JAR, "-Xmx8G")
    jars = [FOLDER / corenlp.SPICELIB / f"{corenlp.JAR}{part}.jar" for part in ("", "-models")]
    if not all(map(Path.is_file, jars)):
        raise MetricUnavailableError(
            "it needs Java 8 and CoreNLP, which "
            "`python -m pycocoevalcap.spice.get_stanford_models` downloads"
        )
    if (version := _java_version(command[0])) > NEWEST_JAVA:
        raise MetricUnavailableError(f"it needs Java 8, and the PATH has Java {version}")

    items = [
        {"image_id": number, "test": captions[image][0], "refs": references[image]}
        for number, image in enumerate(references)
    ]
    with tempfile.TemporaryDirectory() as folder:
        given, written = Path(folder, "captions.json"), Path(folder, "scores.json")
        given.write_text(json.dumps(items))
        result = _run([*command, str(given), "-out", str(written), "-subset", "-silent"])
        try:
            result.check_returncode()
            scores = {row["image_id"]: row["scores"] for row in json.loads(written.read_bytes())}
            # A caption that states nothing has no F-score, and earns none.
            return fmean(scores[number]["All"]["f"] or 0 for number in range(len(items)))
        except (subprocess.CalledProcessError, OSError, ValueError, KeyError) as error:
            raise java_failure(result.stderr, error) from error


def _java_version(java: str) -> int:
    found = re.search(rb'version "(?:1\.)?(\d+)', _run([java, "-version"]).stderr)
    return int(found[1]) if found else 0


def _run(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise java_failure(b"", error) from error
