"""METEOR through pycocoevalcap's Java program, guarded against its ways of hanging."""

import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from pycocoevalcap.meteor import meteor


class MetricUnavailableError(Exception):
    """The message says why the metric cannot be computed here."""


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


def meteor_score(references: dict[str, list[str]], captions: dict[str, list[str]]) -> float:
    """Both hold tokenised text."""
    java = shutil.which("java")
    if java is None:
        raise MetricUnavailableError("it needs Java, and there is no `java` on the PATH")
    jar = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
    locale = ["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]
    command = [java, "-Xmx2G", *locale, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )
        try:
            return float(_Client(process).compute_score(references, captions)[0])
        except (OSError, ValueError) as error:
            errors.seek(0)
            reason = errors.read().decode(errors="replace").strip().partition("\n")[0]
            raise MetricUnavailableError(f"Java failed: {reason or error}") from error
        finally:
            process.kill()
            with suppress(OSError):  # closing a broken pipe fails too
                process.communicate()
