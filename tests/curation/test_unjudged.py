import re

import numpy as np
import pytest

from simicl.scoring.second_opinion import SecondOpinion

from .commands import cleaned


@pytest.mark.parametrize("refused", [{5, 6}, set(range(60))])
def test_a_mismatch_that_the_server_leaves_unjudged_stays(numbered, monkeypatch, refused):
    def about(judge, claims, name):
        shown = np.array([int(photo.path.stem) for photo, _ in claims])
        named = np.array([int(re.findall(r"\d+", text)[0]) for _, text in claims])
        return [np.where(np.isin(shown, [*refused]), np.nan, np.where(shown == named, 4, -4))]

    monkeypatch.setattr(SecondOpinion, "about", about)
    rows = list(zip(*numbered, strict=True))
    for row in (5, 15):
        rows[row] = (rows[row][0], f"{rows[row + 40][1]} too")
    codes, back = cleaned(rows, more=["--thorough", "--vlm", "http://127.0.0.1:9/v1#never-asked"])
    assert codes == {row: "unjudged" if row in refused else "mismatch" for row in (5, 15)}
    assert rows[5] in back and (rows[15] in back) == (15 in refused)
