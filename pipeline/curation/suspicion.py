"""All the signals of each pair together: its doubt, its likeliest fault and its suspect words."""

import pandas as pd

from ..pairs.rival_words import LISTED_WORDS, replaced
from ..pairs.table import PairTable
from .doubt import NEAREST, chances, log_ratio, quick_ratios
from .forms import is_file_name
from .opinion import second_opinion, stating_words, suspect_words
from .rivals import rival_signals, trusted_groups
from .rules import Judgement

CLEAR_LOSS = 1.0  # as a log-likelihood ratio


def asked_pieces(table: PairTable, judged: Judgement) -> pd.DataFrame:
    """Those that the second opinion can read. A row below 0 is of a reference file."""
    pairs = table.pairs
    is_asked = ~judged.pairs["foreign"] & ~pairs["caption"].map(is_file_name) & (pairs["row"] >= 0)
    return judged.pieces[is_asked.to_numpy(bool)[judged.pieces["pair"]]]


def suspicions(
    table: PairTable, judged: Judgement, vlm: str | None, with_rivals: bool
) -> pd.DataFrame:
    """For each pair: its `doubt`; if it is `long`, was `asked` about, or has a better `rival` word;
    its suspect `words`; and the `suggestion` with that rival."""
    pieces = judged.pieces.copy()
    ratios = quick_ratios(pieces, judged.pairs["unrelated"])
    groups = trusted_groups(judged.evidence) if with_rivals else []
    rivals = rival_signals(judged.evidence, groups)
    rivals = rivals[~rivals["pair"].isin(judged.pairs.index[judged.pairs["foreign"]])]
    losses = log_ratio(rivals, "rival", judged.evidence.encoder.name)
    rivals = rivals.assign(loss=losses).sort_values("loss", kind="stable")
    rivals = rivals.drop_duplicates("pair", keep="last").set_index("pair")
    ratios["rival"] = rivals["loss"]
    visible = LISTED_WORDS.union(*(group.words for group in groups))

    asked, blamed = asked_pieces(table, judged)[: None if vlm else 0], pd.Series(dtype=object)
    unjudged: list[int] = []
    if vlm and len(asked):
        asked, words, unjudged = second_opinion(vlm, table.photos(), asked, visible)
        pieces.loc[asked.index, "near"] = asked["near"]
        opinions = asked.groupby("pair")[["near", "alone"]].max()
        ratios.loc[opinions.index, "unrelated"] += opinions["alone"]
        # Half, since both models see much the same in a caption of a similar photo.
        ratios.loc[opinions.index, "near"] += opinions["alone"] / 2
        ratios["detail"] = opinions["near"]
        ratios[["near", "detail"]] = ratios[["near", "detail"]].clip(upper=NEAREST)
        blamed = suspect_words(words, pieces)
    # The second opinion sees faults that the encoder cannot, so its pairs have their own shares.
    is_asked = ratios.index.isin(asked["pair"])
    kinds = pd.concat([chances(own) for _, own in ratios.groupby(is_asked)]).sort_index()

    worst = pieces.loc[pieces.groupby("pair")["near"].idxmax()].set_index("pair")
    is_long = worst["sentences"] > 0
    stating = worst["text"][is_long].map(
        lambda text: [*dict.fromkeys(word for _, word in stating_words(text, visible))]
    )
    suspects = stating.to_dict() | blamed.to_dict()
    # Whatever kind of fault explains the pair best, a word that clearly loses is worth naming.
    losers, captions = rivals[rivals["loss"] > CLEAR_LOSS], table.captions()
    suggestions = {}
    for pair, word, rival in losers[["word", "rival"]].itertuples():
        suspects[pair] = [word, *(own for own in suspects.get(pair, []) if own != word)]
        suggestions[pair] = replaced(captions[pair], word, rival)

    found = pd.DataFrame({"doubt": kinds.sum(axis=1).clip(upper=1)}).reindex(table.pairs.index)
    return found.assign(
        long=found.index.isin(worst.index[is_long]),
        asked=found.index.isin(asked["pair"]),
        unjudged=found.index.isin(unjudged),
        rival=found.index.isin(losers.index),
        words=pd.Series(suspects, dtype=object),
        suggestion=pd.Series(suggestions, dtype="str"),
    )
