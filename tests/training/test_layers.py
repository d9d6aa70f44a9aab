import pytest
import torch

from simicl.training.layers import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_has_the_statistics_of_torchs(rate):
    torch.manual_seed(0)
    ones = torch.ones(50_001, 4)  # each column gets another quarter of the random bits
    ours, stock = Dropout(rate)(ones), torch.nn.Dropout(rate)(ones)
    torch.testing.assert_close(ours.unique(), stock.unique(), atol=0, rtol=1e-3)
    kept = (ours > 0).float()
    torch.testing.assert_close(kept.mean(0), (stock > 0).float().mean(0), atol=0.01, rtol=0)
    torch.testing.assert_close(kept.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)


def test_dropout_is_off_in_evaluation():
    assert torch.equal(Dropout(0.5).eval()(torch.ones(7)), torch.ones(7))
