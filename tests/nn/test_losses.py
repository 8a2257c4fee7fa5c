import librosa
import numpy as np
import pytest
import torch
from signals import make_voice

from eggpro.nn import Discriminator, DiscriminatorLoss, GeneratorLoss, MelLoss, TimeLoss
from eggpro.nn.losses import MEL_WINDOW_LENGTHS, LogMel


@pytest.mark.slow
@pytest.mark.parametrize(("window_length", "sr"), [(32, 16000), (1024, 16000), (256, 44100)])
def test_log_mel_matches_librosa(window_length, sr):
    speech, hop = make_voice(seconds=0.25), window_length // 4
    padded = np.pad(speech, (1024 - hop) // 2, "reflect")
    mel = librosa.feature.melspectrogram(
        y=padded, sr=sr, n_fft=1024, win_length=window_length, hop_length=hop, center=False, n_mels=64
    )
    actual = MelLoss(sr).scales[MEL_WINDOW_LENGTHS.index(window_length)](torch.tensor(speech)[None])[0]
    np.testing.assert_allclose(actual.T, np.log10(mel.clip(1e-5)), atol=2e-3)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("sr", [8000, 16000, 48000])
def test_log_mel_has_no_empty_band(sr, padded):
    for window_length in MEL_WINDOW_LENGTHS:
        assert LogMel(window_length, sr=sr, padded=padded).filters.amax(0).min() > 0


@pytest.mark.parametrize(("terms", "expected"), [("both", 1.04), ("cosine", 1), ("l1l2", 4), ("none", 0)])
def test_time_loss_matches_a_worked_example(terms, expected):
    prediction, target = torch.tensor([[0.0, 2]]), torch.tensor([[1.0, 0]])
    assert TimeLoss(terms)(prediction, target).item() == pytest.approx(expected)


def test_adversarial_losses_match_a_worked_example():
    real_logits, fake_logits = torch.tensor([0.5]), torch.tensor([-0.25])
    real, fake = [(real_logits, [torch.zeros(2)])], [(fake_logits, [torch.full((2,), 0.03)])]
    assert DiscriminatorLoss()(fake, real).item() == pytest.approx(1.25)
    assert GeneratorLoss()(fake, real).item() == pytest.approx(3.25)


def make_losses():
    """Return every loss as a function of a prediction and a target."""
    torch.manual_seed(0)
    mel_loss, discriminator = MelLoss(padded=False), Discriminator(width=2)
    return [
        mel_loss,
        TimeLoss(),
        lambda prediction, target: GeneratorLoss()(discriminator(prediction), discriminator(target)),
        lambda prediction, target: DiscriminatorLoss()(discriminator(prediction), discriminator(target)),
    ]


def test_losses_and_gradients_are_the_same_with_a_channel_axis():
    for loss in make_losses():
        prediction, target = torch.randn(3, 2560, requires_grad=True), torch.randn(3, 2560)
        expected = loss(prediction, target)
        (expected_gradient,) = torch.autograd.grad(expected, prediction)
        assert expected_gradient.any()
        for actual in loss(prediction[:, None], target[:, None]), loss(prediction[:, None], target):
            torch.testing.assert_close(actual, expected)
            torch.testing.assert_close(torch.autograd.grad(actual, prediction)[0], expected_gradient)


def test_mel_loss_is_unchanged_by_float16_autocast():
    prediction, target = 50 * torch.randn(2, 1, 2000, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.float16):
        actual = MelLoss(padded=False)(prediction, target)
    assert actual == MelLoss(padded=False)(prediction, target)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TimeLoss()(torch.ones(2, 2, 9), torch.ones(2, 2, 9)), r"\(batch, 1, samples\).*prediction.*2, 2, 9"),
        (lambda: TimeLoss()(torch.ones(2, 9), torch.ones(1, 9)), r"same batch size.*2, 9.*1, 9"),
        (lambda: TimeLoss("l3"), "terms.*'l3'"),
        (lambda: MelLoss()(torch.ones(1, 100), torch.ones(1, 100)), "512.*100"),
        (lambda: MelLoss(sr=16), "sr=16"),
        (lambda: Discriminator(2)(torch.ones(1, 2559)), "2560.*2559"),
    ],
)
def test_losses_name_an_invalid_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
