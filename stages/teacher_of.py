"""Pass a trained model on to a method under `define`, so that DVC sees when it changes.

It runs once for each definition, so it imports nothing that takes time.
"""

import json
import sys
from pathlib import Path


def main(method: str) -> None:
    scorer = json.loads(Path("data/fingerprints/teacher_of.json").read_bytes())["taught"].get(
        method
    )
    teacher = Path(f"data/teachers/{scorer}/teacher.json").read_bytes() if scorer else b""
    (folder := Path("data/taught", method)).mkdir(parents=True, exist_ok=True)
    (folder / "teacher.json").write_bytes(teacher)


if __name__ == "__main__":
    main(*sys.argv[1:])
