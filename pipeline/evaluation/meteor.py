"""METEOR through pycocoevalcap's Java program, guarded against its ways of hanging."""

import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from pycocoevalcap.meteor import meteor

from .java import MetricUnavailableError, jar_command, java_failure
from .references import Tokenised

# Most of its time goes to loading the paraphrase table, which these two speed up.
OPTIONS = ["-Xmx2G", "-Xms1G", "-XX:+UseParallelGC"]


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
            command = jar_command(Path(meteor.__file__).with_name(meteor.METEOR_JAR), *OPTIONS)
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
