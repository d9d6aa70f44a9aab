"""SPICE through pycocoevalcap's Java program.

Its Python class is not used: that downloads CoreNLP unasked, writes into its own package folder,
prints to standard output and hides why Java failed.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean

from pycocoevalcap.spice import get_stanford_models as corenlp
from pycocoevalcap.spice.spice import SPICE_JAR

from .java import MetricUnavailableError, jar_command, java_failure
from .references import Tokenised

FOLDER = Path(corenlp.SPICEDIR)
NEWEST_JAVA = 14  # later ones have no JavaScript engine, with which SPICE writes its result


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
