from hypothesis import given
from hypothesis import strategies as st

from simicl.pairs.sentences import LONGEST_PIECE, WORD, pieces

SENTENCES = [
    "John F. Kennedy waves from St. Paul's door.",
    "It is 2.5 m high! Yes.",
    "A dog sits beside him in the warm sun of May",
]


def test_a_long_caption_is_cut_at_its_sentences_and_a_short_one_is_not():
    assert pieces(" ".join(SENTENCES)) == SENTENCES
    assert pieces("A dog runs. It is wet.") == ["A dog runs. It is wet."]
    assert (
        pieces("两只黑色的狗在绿色的草地上面玩耍。" * 3)
        == ["两只黑色的狗在绿色的草地上面玩耍。"] * 3
    )


@given(
    st.lists(
        st.sampled_from(["Dog ", "runs ", "far. ", "犬", "!\n", ", "]), min_size=1, max_size=200
    )
)
def test_no_word_is_lost_and_no_piece_is_too_long(parts):
    caption = "".join(parts) + "end"
    words = [WORD.findall(piece) for piece in pieces(caption)]
    assert [word for own in words for word in own] == WORD.findall(caption)
    assert max(map(len, words)) <= LONGEST_PIECE + 1
