import pytest
import torch

from eggpro.research.corpora.utterances import Utterance
from eggpro.research.eggcodec.training import CodecSettings, CodecTrainingModule
from eggpro.research.training.loop import make_loader

SMALL = {"network": {"widths": [4, 8], "ratios": [8], "latent": 4, "stages": 2, "codes": 8}, "discriminator_width": 2}
FULL_SIZE = {"network": {"stages": 2}}


@pytest.mark.parametrize("size", [SMALL, pytest.param(FULL_SIZE, marks=pytest.mark.slow)], ids=["small", "full"])
def test_run_step_updates_the_codec_and_every_second_time_the_discriminator(synthetic_utterance, size):
    pairs = [Utterance("a", "a", "m", "train", *synthetic_utterance)]
    module = CodecTrainingModule(CodecSettings(batch_size=1, clip_s=0.25, **size), pairs, pairs)
    assert module.settings.steps_per_epoch == 8  # one pass over 2 s
    parts = module.network.encoder, module.network.decoder, module.discriminator
    initial_weights = [next(part.parameters()).clone() for part in parts]
    first, second = (
        module.run_step([tensor.to(module.device) for tensor in batch], step)
        for step, (_, batch) in enumerate(make_loader(module.dataset, range(2), worker_count=0))
    )
    assert set(second) - set(first) == {"loss_discriminator"}
    assert torch.stack(list(second.values())).isfinite().all()
    assert all((initial != next(part.parameters())).any() for initial, part in zip(initial_weights, parts))


@pytest.mark.parametrize(
    "values",
    [{"epocs": 2}, {"epochs": 0}, {"gan": "maybe"}, {"time_loss": "l3"}, {"learning_rate": -0.1}, {"clip_s": 0.1}],
)
def test_codec_settings_name_an_invalid_key(values):
    with pytest.raises(ValueError, match=next(iter(values))):
        CodecSettings(**values)
