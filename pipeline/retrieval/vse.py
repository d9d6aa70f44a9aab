"""VSE++ (Faghri et al., 2018) on cached image features, with dropout on both sides."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from ..core.hardware import to_device
from ..training.layers import Dropout, mean_and_deviation
from .hyperparameters import VseSettings

VGG_DROPOUT = 0.5
WORD_SCALE = 0.1
UPDATE_GATE_BIAS = 3.0


class Standardised(nn.Module):
    """Any encoder's pooled vector, scaled by the training photos."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def measure(self, vectors: Tensor) -> None:
        mean, deviation = mean_and_deviation(vectors)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation)

    def forward(self, vectors: Tensor) -> Tensor:
        dropped: Tensor = self.dropout((vectors - self.mean) / self.deviation)
        return dropped


class VggTail(nn.Module):
    """What follows the cached fc6 in VGG: its two dropouts, around the frozen fc7."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dropout = Dropout(VGG_DROPOUT)
        self.fc7 = nn.Linear(width, width).requires_grad_(False)

    def forward(self, fc6: Tensor) -> Tensor:
        return functional.normalize(self.dropout(self.fc7(self.dropout(fc6)).relu()))


class Vse(nn.Module):
    def __init__(self, settings: VseSettings, words: int, feature_width: int, vgg: bool) -> None:
        super().__init__()
        self.image_input = (
            VggTail(feature_width) if vgg else Standardised(feature_width, settings.image_dropout)
        )
        self.image_projection = nn.Linear(feature_width, settings.joint_width)
        self.word_vectors = nn.Embedding(words, settings.word_width)
        self.text_dropout = Dropout(settings.text_dropout)
        self.gru = nn.GRU(settings.word_width, settings.gru_width)
        self.text_projection = nn.Linear(settings.gru_width, settings.joint_width)
        nn.init.normal_(self.word_vectors.weight, std=WORD_SCALE)
        # An update gate that starts nearly shut lets a caption's first words reach its last state.
        nn.init.constant_(self.gru.get_parameter("bias_hh_l0").chunk(3)[1], UPDATE_GATE_BIAS)
        for projection in (self.image_projection, self.text_projection):
            nn.init.xavier_uniform_(projection.weight)
            nn.init.zeros_(projection.bias)

    @property
    def device(self) -> torch.device:
        return self.word_vectors.weight.device

    def forward(self, vectors: Tensor, packed: PackedSequence) -> tuple[Tensor, Tensor]:
        return self.embed_photos(vectors), self.embed_captions(packed)

    def embed_photos(self, vectors: Tensor) -> Tensor:
        return functional.normalize(self.image_projection(self.image_input(vectors)))

    def embed_captions(self, packed: PackedSequence) -> Tensor:
        words = self.text_dropout(self.word_vectors(packed.data))
        last = last_states(self.gru, packed._replace(data=words))
        return functional.normalize(self.text_projection(self.text_dropout(last)))


def last_states(gru: nn.GRU, packed: PackedSequence) -> Tensor:
    """What `gru` returns. On a CPU its own backward pass fills a whole batch for every word."""
    if packed.data.is_cuda:
        last: Tensor = gru(packed)[1][0]
        return last
    input_weight, state_weight, input_bias, state_bias = gru.parameters()
    inputs = functional.linear(packed.data, input_weight, input_bias)
    state, ended = inputs.new_zeros(int(packed.batch_sizes[0]), gru.hidden_size), []
    gates_and_candidate = [2 * gru.hidden_size, gru.hidden_size]
    for word in torch.split(inputs, packed.batch_sizes.tolist()):
        if len(word) < len(state):
            state, done = torch.split(state, [len(word), len(state) - len(word)])
            ended.append(done)
        remembered = functional.linear(state, state_weight, state_bias)
        word_gates, word_candidate = torch.split(word, gates_and_candidate, 1)
        state_gates, state_candidate = torch.split(remembered, gates_and_candidate, 1)
        reset, update = (word_gates + state_gates).sigmoid().chunk(2, 1)
        state = word_candidate.addcmul(reset, state_candidate).tanh().lerp(state, update)
    return torch.cat([state, *reversed(ended)])[packed.unsorted_indices]


def pack(captions: Sequence[Sequence[int]], device: torch.device) -> PackedSequence:
    lengths = [len(caption) for caption in captions]
    longest = max(lengths)
    padded = torch.tensor([[*caption, *[0] * (longest - len(caption))] for caption in captions])
    packed = pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
    words, sizes, *orders = packed
    moved = (to_device(order, device) for order in orders if order is not None)
    return PackedSequence(to_device(words, device), sizes, *moved)


def hinge_loss(cosines: Tensor, related: Tensor, margin: float, hardest: bool) -> Tensor:
    """Per pair, in both directions. `cosines` is photos by captions, with pairs on the diagonal.

    Entries that are `related`, such as another caption of the same photo, are no negatives.
    """
    own = cosines.diagonal()
    against_captions = (margin + cosines - own[:, None]).relu().masked_fill(related, 0)
    against_photos = (margin + cosines - own[None, :]).relu().masked_fill(related, 0)
    if hardest:
        return (against_captions.amax(1) + against_photos.amax(0)).mean()
    return (against_captions.sum(1) + against_photos.sum(0)).mean()
