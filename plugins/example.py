"""Each Python file in this folder may register scorers, pacing rules and metrics.

To try these, write in params.yaml:

    methods: [vanilla, by-length]
    define:
      by-length: {score: example, pacing: example, steps: 300}
    report:
      metric: example
"""

from simicl.api import metric, pacing, scorer


@scorer("example")
def length(pairs):
    # `pairs` is a DataFrame of the training pairs, with row, image, caption and path.
    # Return a number for each. Low is easy, unless the method says `easy: high`.
    return pairs["caption"].str.len()


@pacing("example")
def square(time, first):
    # `time` rises from 0 to 1 over the method's `steps`, and `first` is 1 / L.
    # Return the share of the pairs that is in training. It must rise to 1.
    return first + (1 - first) * time**2


@metric("example")
def has_the_last_word(photos):
    # `photos` is a DataFrame of the test photos, with image, path, the written caption, the list of
    # references, and your file's other columns as text. Return a number for each. High is good.
    return [
        any(reference.lower().split()[-1] in caption.split() for reference in references)
        for caption, references in zip(photos["caption"], photos["references"], strict=True)
    ]
