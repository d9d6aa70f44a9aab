"""Name the vanilla model that bootstrap scores with, so that DVC sees when it changes."""

from simicl.core.files import files_digest, write_record

from .workspace import FEATURES, Record, model_folder, run, teacher_file


def main(record: Record) -> None:
    teacher = {}
    if record["seed"] is not None:
        folder = model_folder("vanilla", record["seed"])
        teacher = {"model": folder.as_posix(), "features": FEATURES.as_posix()}
        teacher["sha256"] = files_digest(folder.iterdir())
    write_record(teacher_file("bootstrap"), teacher)


if __name__ == "__main__":
    run("teacher", main)
