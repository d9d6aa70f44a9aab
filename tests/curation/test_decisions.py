import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.core.errors import InputError
from simicl.curation.decisions import decided, edits_of, pair_check, read_decisions, revisions_of
from simicl.curation.findings import typed

PAIRS = [("a.png", "One"), ("a.png", "Two"), ("b.png", "Three"), ("c.png", "Four")]
TWICE = [*PAIRS, PAIRS[2]]


def line(row, action, pairs=PAIRS, edit="", occurrence="", to=""):
    return f"{row},{pairs[row][0]},{action},{edit},{pair_check(*pairs[row])},{occurrence},{to}"


def table(pairs):
    found = pd.DataFrame(pairs, columns=["image", "caption"]).reset_index(names="row")
    return typed(found.assign(action="keep", code="", reason=""))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("decisions") / "mine.csv"

    def read(lines, pairs, *more):
        path.write_text("\n".join(["row,image,action,caption,check,occurrence,moved_to", *lines]))
        return read_decisions(path, table(pairs), *more)

    return read


def actions(decisions):
    return {row: own.action for row, own in decisions.by_row.items()}


@given(order=st.permutations(range(4)), gone=st.integers(0, 3))
def test_decisions_follow_their_pairs_and_the_stale_one_is_named(read, order, gone):
    later = [PAIRS[row] for row in order if row != gone]
    found = read([line(row, "keep", edit=f"Was {row}") for row in range(4)], later)
    assert edits_of(found.by_row) == {at: f"Was {PAIRS.index(own)}" for at, own in enumerate(later)}
    assert "1 of 4" in found.notes[0] and f"line {gone + 2}: {PAIRS[gone][0]}" in found.notes[0]


def test_a_corrected_caption_makes_only_its_decision_stale(read):
    found = read([line(0, "drop"), line(2, "drop")], [("a.png", "Corrected"), *PAIRS[1:]])
    assert actions(found) == {2: "drop"} and "a.png has another caption" in found.notes[0]


def test_without_a_hash_the_row_counts_only_while_the_rows_stand(read):
    lines = ["0,a.png,drop", "3,c.png,drop"]
    assert actions(read(lines, PAIRS)) == {0: "drop", 3: "drop"}
    found = read(lines, [PAIRS[1], PAIRS[3], PAIRS[0]])
    assert actions(found) == {1: "drop"} and "a.png has several captions" in found.notes[0]
    assert actions(read([",b.png,drop"], PAIRS)) == {2: "drop"}


@pytest.mark.parametrize("occurrence", ["2 of 2", ""])
def test_a_decision_on_a_repeat_takes_one_row_and_never_the_first(read, occurrence):
    lines = [line(4, "drop", TWICE, occurrence=occurrence), line(0, "keep")]
    assert actions(read(lines, TWICE)) == {4: "drop", 0: "keep"}
    assert actions(read(lines, TWICE[::-1])) == {2: "drop", 4: "keep"}
    differing = read(lines, TWICE[::-1], lambda rows: {row: {"size": str(row)} for row in rows})
    assert actions(differing) == {4: "keep"} and "several rows" in differing.notes[0]


def test_where_the_repeat_has_gone_its_drop_spares_the_row_that_is_left(read):
    lines = [line(4, "drop", TWICE, occurrence="2 of 2"), line(0, "keep")]
    assert actions(read(lines, PAIRS)) == {0: "keep"}
    both = [*lines, line(2, "drop", TWICE, occurrence="1 of 2")]
    assert actions(read(both, PAIRS)) == {0: "keep", 2: "drop"}


def test_a_move_goes_to_the_photo_that_the_user_saw(read):
    lines = [line(2, "move", edit="Mine", to="c.png"), line(0, "keep")]
    later = [PAIRS[3], *PAIRS[:2], ("d.png", "Five"), PAIRS[2]]
    chosen = read(lines, later).by_row
    found = decided(table(later).assign(moved_to="d.png"), chosen)
    assert revisions_of(found, edits_of(chosen)) == {0: ["Four", "Mine"], 4: []}
    assert "c.png, which is not in the file" in read(lines, PAIRS[:3]).notes[0]


def test_a_move_that_names_no_photo_and_finds_none_keeps_its_pair(read, capsys):
    found = decided(table(PAIRS), read([line(2, "move")], PAIRS).by_row)
    assert revisions_of(found, {}) == {} and found["action"][2] == "review"
    assert "1 move(s) are stale" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["2,other.png,drop"], "(?s)another file.*line 2: other.png is not in the file"),
        ([f"2,b.png,drop,,{pair_check('b.png', 'Other')}"], "(?s)another file.*another caption"),
        (["two,b.png,drop"], "line 2: the row 'two' is not a number"),
        (["2,b.png,delete"], "line 2: the action 'delete'"),
        (["2,b.png,drop,,,3 of 2"], "line 2: the occurrence '3 of 2'"),
        (["2,b.png,drop", "2,b.png,keep"], "line 3: row 2 was decided otherwise"),
        (["7,b.png,drop", "7,b.png,keep"], "line 3: row 2 was decided otherwise"),
    ],
)
def test_decisions_that_fit_nothing_or_cannot_be_read_are_refused(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(lines, PAIRS)
