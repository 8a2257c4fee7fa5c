from functools import partial

import pytest

from eggpro.research.corpora.voices import synthesise_corpus
from eggpro.research.eggcodec.training import CodecSettings


@pytest.fixture(scope="session")
def pairs():
    return list(synthesise_corpus(speakers={"train": 2}, utterances=1, seconds=1))


@pytest.fixture(scope="session")
def make_codec_settings():
    """A constructor of the settings of a tiny codec, whose keyword arguments override the defaults here."""
    return partial(
        CodecSettings,
        network={"widths": [4, 16], "ratios": [32], "latent": 16, "stages": 2, "codes": 8},
        epochs=3,
        steps_per_epoch=2,
        batch_size=3,
        clip_s=0.2,
        mel_loss=False,
        discriminator_width=2,
        discriminator_batch_size=1,
    )
