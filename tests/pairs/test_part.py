from pipeline.pairs.part import Part


def test_only_training_captions_are_thinned(table):
    pairs = Part(captions_per_photo=1).of(table).pairs
    assert pairs["split"].value_counts().to_dict() == {"train": 12, "val": 12, "test": 12}
    assert pairs["row"][pairs["split"] == "train"].tolist() == list(range(0, 36, 3))


def test_a_smaller_part_lies_in_a_larger_one_whatever_the_files_order(table):
    def photos(source, **limits):
        pairs = Part(**limits).of(source).pairs
        return {split: set(own) for split, own in pairs.groupby("split")["image"]}

    small = photos(table, training_photos=3, held_out_photos=2)
    large = photos(type(table)(table.pairs[::-1], table.place), training_photos=5)
    assert [len(own) for own in (*small.values(), *large.values())] == [2, 3, 2, 4, 5, 4]
    assert small["train"] < large["train"]
    assert Part(training_photos=99).of(table) is table
