"""Name the vanilla model that bootstrap scores with, so that DVC sees when it changes."""

from pipeline.core.files import files_digest, read_record, write_record

from .workspace import FEATURES, TEACHING_SEED, model_folder, run, teacher_file


def main() -> None:
    record = {}
    if (seed := read_record(TEACHING_SEED)["seed"]) is not None:
        folder = model_folder("vanilla", seed)
        record = {"model": folder.as_posix(), "features": FEATURES.as_posix()}
        record["sha256"] = files_digest(folder.iterdir())
    write_record(teacher_file("bootstrap"), record)


if __name__ == "__main__":
    run(main)
