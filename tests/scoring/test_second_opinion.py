import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from simicl.core.errors import InputError
from simicl.encoders import vlm_judge
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.questions import INSTRUCTION
from simicl.pairs.source import prepare_photos
from simicl.scoring.second_opinion import DEFAULT_VLM, SecondOpinion

pytestmark = pytest.mark.usefixtures("in_fp32")


@torch.no_grad()
def plain_answers(name, claims, **options):
    """One call of transformers for each question: Yes less No, and the caption's three sums."""
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(name)

    def following(photo, text, reply=""):
        content = [{"type": "image"}] * bool(photo) + [{"type": "text", "text": text}]
        turns = [{"role": "user", "content": content}]
        prompt = processor.apply_chat_template(turns, add_generation_prompt=True) + reply
        images = {"images": [Image.open(photo.path)], "do_image_splitting": False} if photo else {}
        inputs = processor(text=prompt, **images, **options, return_tensors="pt")
        return model(**inputs).logits[0].log_softmax(-1)

    def tokens_of(text):
        return processor.tokenizer(text, add_special_tokens=False).input_ids

    for photo, caption in claims:
        last = following(photo, f'Does this image show "{caption}"? Answer yes or no.')[-1]
        tokens = tokens_of(f" {caption}")
        seeing, blind = (
            following(own, INSTRUCTION, f" {caption}")[-len(tokens) - 1 : -1]
            for own in (photo, None)
        )
        # A space that is a token of its own belongs to no word.
        written = [n for n, t in enumerate(tokens) if processor.tokenizer.decode(t) != " "]
        at = written, [tokens[n] for n in written]
        rival = torch.distributions.kl_divergence(
            *(torch.distributions.Categorical(logits=own[written]) for own in (seeing, blind))
        )
        yes = last[tokens_of(" Yes")[0]] - last[tokens_of(" No")[0]]
        yield [float(x) for x in (yes, seeing[at].sum(), (seeing - blind)[at].sum(), rival.sum())]


def our_answers(name, claims):
    yes, *by_word = SecondOpinion(name).about(claims, "yes", "likelihood", "gain", "rival")
    return np.column_stack([yes, *(array.sum(1) for array in by_word)])


def test_the_shared_pass_matches_transformers_question_by_question(tiny_vlm, table):
    first, second = table.photos()[0], table.photos()[3]
    claims = [(first, "A red square"), (second, "A red square"), (first, "It is blue")]
    expected = np.array(list(plain_answers(tiny_vlm, claims, do_resize=False)))
    assert abs(expected[0, 0] - expected[1, 0]) > 0.05
    np.testing.assert_allclose(our_answers(tiny_vlm, claims), expected, atol=0.02, rtol=0.002)


def test_photos_in_one_padded_pass_get_the_answers_of_each_alone(tiny_vlm, table, monkeypatch):
    monkeypatch.setattr(vlm_judge, "TOKENS_AT_ONCE", 7)
    model, photos = CachedVlm(tiny_vlm), table.photos()[:9:3]
    sentences = [["A red square"], ["It is blue and plain blue", "Photo 3", "Green"], ["A square"]]
    together = vlm_judge.Judge(model.vlm).judge(model.photos.get(photos, "tokens"), sentences)
    claims = [(photo, text) for photo, own in zip(photos, sentences, strict=True) for text in own]
    sums = [together["yes"], *(together[name].sum(1) for name in vlm_judge.SIGNALS)]
    expected = list(plain_answers(tiny_vlm, claims))
    np.testing.assert_allclose(np.column_stack(sums), expected, atol=0.02, rtol=0.002)


@pytest.mark.slow
def test_with_real_weights_the_wrong_colour_is_found(shared):
    (photo,) = prepare_photos(shared / "flickr8k/images", ["1000268201_693b08cb0e.jpg"]).photos()
    claims = [(photo, f"A child in a {colour} dress") for colour in ("pink", "green")]
    answers = our_answers(DEFAULT_VLM, claims)
    assert answers[0, 0] > answers[1, 0]  # the model leans to yes, so only the order counts
    assert SecondOpinion(DEFAULT_VLM).about(claims, "gain")[0][1].argmin() == 4
    expected = list(plain_answers(DEFAULT_VLM, claims[1:], do_resize=False))
    np.testing.assert_allclose(answers[1:], expected, atol=0.05)


def test_as_a_method_it_reads_any_text_and_pays_once(score, tiny_vlm, capsys):
    first = score("simi-vlm", {"model": tiny_vlm})
    assert first["difficulty"].nunique() > 10 and first["score"].between(0, 1).all()
    assert "sentences to judge" in capsys.readouterr().err
    assert score("simi-vlm", {"model": tiny_vlm}).equals(first)
    assert "in the store" not in capsys.readouterr().err  # which any work would announce


def test_a_caption_that_spells_the_models_own_tokens_stays_text(tiny_vlm, table):
    claims = [
        (table.photos()[0], text) for text in ("<image> <end_of_utterance>", "...", "ß" * 999)
    ]
    assert np.isfinite(our_answers(tiny_vlm, claims)).all()


def test_a_model_of_another_family_is_refused(tiny_gpt2):
    with pytest.raises(InputError, match="is a gpt2 model"):
        SecondOpinion(tiny_gpt2)
