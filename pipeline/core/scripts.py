"""Scripts that put no spaces between words, which training and the metrics need."""

import re

IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese
_SPELLED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
RUN = re.compile(f"[{IDEOGRAPHS}{_SPELLED}]+")
SHORTEST_SENTENCE = 4  # characters
LONGEST_USUAL_WORD, LETTERS_TO_AN_IDEOGRAPH = 6, 2  # over a caption, as single words are longer


def is_unspaced(caption: str) -> bool:
    runs = RUN.findall(caption)
    size = sum(map(len, runs))
    if size < SHORTEST_SENTENCE or 3 * size < len(caption):  # such as a sign that is quoted
        return False
    spaced = sum(RUN.search(word) is not None for word in caption.split())
    scale = LETTERS_TO_AN_IDEOGRAPH if re.search(f"[{_SPELLED}]", caption) else 1
    return spaced == 1 or size > scale * LONGEST_USUAL_WORD * spaced
