import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.func import functional_call

from simicl.captioning.batch import Batch
from simicl.pairs.vocabulary import END, START

captions_of_images = st.lists(
    st.lists(st.lists(st.integers(2, 8), max_size=6), min_size=1, max_size=3),
    min_size=1,
    max_size=3,
)


def stock_weights(attentions, feedforward):
    """One of our layers, under the names of torch's."""
    weights = {}
    for name, attention in attentions.items():
        for part in ("weight", "bias"):
            stacked = [getattr(attention.query, part), getattr(attention.key_value, part)]
            weights[f"{name}.in_proj_{part}"] = torch.cat(stacked)
    modules = {f"{name}.out_proj": attention.output for name, attention in attentions.items()}
    modules |= {"linear1": feedforward.expand, "linear2": feedforward.contract}
    for number, branch in enumerate([*attentions.values(), feedforward], start=1):
        modules[f"norm{number}"] = branch.norm
    return weights | {
        f"{name}.{part}": weight
        for name, module in modules.items()
        for part, weight in module.named_parameters()
    }


def stock_logits(model, regions, caption):
    """One pair through torch's own layers, with no packing, sharing or cache."""
    shape = {"d_model": 16, "nhead": 2, "dim_feedforward": 24, "dropout": 0, "norm_first": True}
    *encoder_layers, encoder_norm = model.encoder
    memory = model.embed_regions(regions)
    for layer in encoder_layers:
        weights = stock_weights({"self_attn": layer.to_regions}, layer.feedforward)
        memory = functional_call(nn.TransformerEncoderLayer(**shape), weights, memory, strict=True)
    memory = encoder_norm(memory)

    x = model.embed_words(torch.tensor([START, *caption]), torch.arange(len(caption) + 1))
    mask = nn.Transformer.generate_square_subsequent_mask(len(x))
    for layer in model.decoder:
        attentions = {"self_attn": layer.to_words, "multihead_attn": layer.to_regions}
        weights = stock_weights(attentions, layer.feedforward)
        stock = nn.TransformerDecoderLayer(**shape)
        x = functional_call(stock, weights, (x, memory, mask), strict=True)
    return model.logits(x)


@settings(max_examples=15)
@given(captions_of_images, st.integers(0, 99), st.sampled_from([1, 3]))
def test_a_packed_batch_has_the_logits_and_gradients_of_stock_layers(
    random_captioner, groups, seed, count
):
    model = random_captioner(seed, regions=count)
    regions = torch.randn(len(groups), count, 5)
    pairs = [(regions[image], caption) for image, group in enumerate(groups) for caption in group]
    batch = Batch.collate(regions.numpy(), groups, torch.device("cpu"))
    assert batch.targets.tolist() == [word for _, caption in pairs for word in (*caption, END)]

    results = []
    for logits in (model(batch), torch.cat([stock_logits(model, *pair) for pair in pairs])):
        loss = nn.functional.cross_entropy(logits, batch.targets)
        results.append(
            [logits, *torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)]
        )
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
