"""Name the vanilla model that bootstrap scores with, so that DVC sees when it changes."""

from pipeline.files import folder_digests, read_record, write_record

from .workspace import TEACHING_SEED, model_folder, run, teacher_file


def main() -> None:
    record = {}
    if (seed := read_record(TEACHING_SEED)["seed"]) is not None:
        folder = model_folder("vanilla", seed)
        record = {"folder": folder.as_posix(), "sha256": folder_digests(folder)}
    write_record(teacher_file("bootstrap"), record)


if __name__ == "__main__":
    run(main)
