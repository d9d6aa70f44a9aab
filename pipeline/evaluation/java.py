"""Start the Java that METEOR and SPICE run on."""

import shutil
from pathlib import Path

# With a decimal comma, both write numbers that cannot be read back.
LOCALE = ["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]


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
