import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from simicl.captioning.batch import Batch
from simicl.captioning.decoding import beam_search

CPU = torch.device("cpu")


@settings(max_examples=8)
@given(counts=st.lists(st.integers(1, 6), min_size=2, max_size=4), seed=st.integers(0, 99))
def test_padded_regions_change_neither_logits_nor_captions(
    random_captioner, architecture, counts, seed
):
    model = random_captioner(seed, architecture=architecture, regions=1)
    mask = np.arange(7) < np.array(counts)[:, None]
    regions = torch.randn(len(counts), 7, 5) * 3
    regions[~mask] = 50
    alone = [image[None, :count] for image, count in zip(regions, counts, strict=True)]
    captions = [[3, 4, 5], [6]]

    together = model(Batch.collate(regions.numpy(), [captions] * len(counts), CPU, mask))
    apart = torch.cat([model(Batch.collate(image.numpy(), [captions], CPU)) for image in alone])
    torch.testing.assert_close(together, apart, atol=1e-4, rtol=1e-4)
    found = beam_search(model, regions, 3, torch.tensor(mask))
    assert found == [beam_search(model, image, 3)[0] for image in alone]
