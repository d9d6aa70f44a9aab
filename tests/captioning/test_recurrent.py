import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from simicl.captioning.batch import Batch
from simicl.pairs.vocabulary import START

CPU = torch.device("cpu")
captions_of_images = st.lists(
    st.lists(st.lists(st.integers(2, 8), max_size=6), min_size=1, max_size=3),
    min_size=1,
    max_size=3,
)


def plain_butd(model, regions, caption):
    """One pair, by the equations of Anderson et al."""
    regions = model.standardise(regions)
    v, mean = model.embed_regions(regions), model.summary_projection(regions.mean(0)).relu()
    h1 = c1 = h2 = c2 = torch.zeros(16)
    for word in model.word_vectors(torch.tensor([START, *caption])):
        h1, c1 = model.attention_lstm(torch.cat([h2, mean, word]), (h1, c1))
        alpha = model.relevance(torch.tanh(model.key(v) + model.query(h1))).softmax(0)
        h2, c2 = model.language_lstm(torch.cat([(alpha * v).sum(0), h1]), (h2, c2))
        yield model.word_output(h2)


def plain_aoanet(model, regions, caption):
    """One pair, by the equations of Huang et al."""

    def two_heads(q, k, v):
        halves = (slice(8), slice(8, 16))
        return torch.cat(
            [(q[..., h] @ k[:, h].T / 8**0.5).softmax(-1) @ v[:, h] for h in halves], -1
        )

    def gated(gate, found, query):
        both = torch.cat([found, query], -1) @ gate.weight.T + gate.bias
        return both[..., :16] * both[..., 16:].sigmoid()

    a = model.embed_regions(model.standardise(regions))
    for layer in model.refiner:
        x = layer.norm(a)
        a = a + gated(layer.gate, two_heads(*layer.query_key_value(x).chunk(3, -1)), x)
    a = model.refiner_norm(a)
    context = h = c = torch.zeros(16)
    for word in model.word_vectors(torch.tensor([START, *caption])):
        h, c = model.lstm(torch.cat([word, a.mean(0) + context]), (h, c))
        found = two_heads(model.query(model.query_norm(h)), *model.key_value(a).chunk(2, -1))
        context = gated(model.gate, found, h)
        yield model.word_output(context)


@pytest.mark.parametrize(("name", "plain"), [("butd", plain_butd), ("aoanet", plain_aoanet)])
@settings(max_examples=15)
@given(groups=captions_of_images, seed=st.integers(0, 99))
def test_a_packed_batch_has_the_logits_and_gradients_of_the_equations(
    random_captioner, name, plain, groups, seed
):
    model = random_captioner(seed, architecture=name)
    regions = torch.randn(len(groups), 3, 5)
    pairs = [(regions[image], caption) for image, group in enumerate(groups) for caption in group]
    batch = Batch.collate(regions.numpy(), groups, CPU)

    results = []
    for logits in (model(batch), torch.stack([row for p in pairs for row in plain(model, *p)])):
        loss = functional.cross_entropy(logits, batch.targets)
        results.append([logits, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["butd", "aoanet"])
def test_scheduled_sampling_feeds_the_models_own_words_in_training_only(random_captioner, name):
    model = random_captioner(0, architecture=name)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    with torch.no_grad():
        model.word_output.bias[7] = 100  # so that its own word is always 7
    regions = torch.randn(1, 3, 5).numpy()
    true, own = (Batch.collate(regions, [[words]], CPU) for words in ([3, 4, 5], [7, 7, 7]))
    on_true, on_own = model(true), model(own)
    assert not torch.allclose(on_true, on_own)

    model.own_word_rate = 1.0
    torch.testing.assert_close(model(true), on_true)
    torch.testing.assert_close(model.train()(true), on_own)
