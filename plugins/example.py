"""Each Python file in this folder may register scorers and pacing rules.

To try these two, write in params.yaml:

    methods: [vanilla, by-length]
    define:
      by-length: {score: example, pacing: example, steps: 300}
"""

from simicl.api import pacing, scorer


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
