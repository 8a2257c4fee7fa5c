"""Check the properties that the training modules of all five networks share."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from eggpro.research.corpora.noise import Noise
from eggpro.research.eggcodec.training import CodecTrainingModule
from eggpro.research.eggcodec.wav2f0 import HeadSettings, HeadTrainingModule
from eggpro.research.models.egg_training import EggSettings, EggTrainingModule
from eggpro.research.models.tracker_training import TrackerSettings, TrackerTrainingModule
from eggpro.research.pro.dcnn import DcnnSettings, DcnnTrainingModule, FrameDataset
from eggpro.research.training.loop import CURVE_NAME, fit, make_loader

RESULTS = Path(__file__).parents[3] / "results"
NOISES = [Noise("white", "train", np.random.default_rng(0).standard_normal(16_000, np.float32), "CC0", "")]
SHORT_RUN = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2}


def make_module(name, pairs, make_codec_settings):
    unpaired = replace(pairs[1], egg=None, label_origin="model-labelled")
    match name:
        case "codecs":
            return CodecTrainingModule(make_codec_settings(**SHORT_RUN, augment=True, mel_loss=True), pairs, pairs[:1])
        case "wav2f0":
            return HeadTrainingModule(HeadSettings(**SHORT_RUN, layer=0, pretrained=False), pairs, pairs[:1])
        case "dcnn":
            settings = DcnnSettings(**SHORT_RUN, width=2)
            utterances = [replace(pairs[0], labels=np.array([[0.2, 100], [0.3, 300]]))]
            frames = FrameDataset(settings, utterances, {"white": NOISES[0].samples})
            return DcnnTrainingModule(settings, frames, frames)
        case "tracker":
            start_from = RESULTS / "sample/shipped/tracker.safetensors"
            settings = TrackerSettings(**SHORT_RUN, synthetic_count=1, start_from=start_from)
            return TrackerTrainingModule(settings, [pairs[0], unpaired], NOISES, *[pairs[:1]] * 3)
        case "egg":
            settings = EggSettings(
                **SHORT_RUN, synthetic_count=1, start_from=RESULTS / "sample/shipped/egg.safetensors"
            )
            return EggTrainingModule(settings, [pairs[0], unpaired], NOISES, pairs[:1])


@pytest.fixture(scope="module", params=["codecs", "wav2f0", "dcnn", "tracker", "egg"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def module(name, pairs, make_codec_settings, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp(name)):
        return make_module(name, pairs, make_codec_settings)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_loader_gives_the_same_batches_with_and_without_workers(module):
    expected = list(make_loader(module.dataset, range(3, 7), worker_count=0))
    actual = list(make_loader(module.dataset, range(3, 7), worker_count=2))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    assert len({seed for seed, _ in expected}) == len({batch[0].numpy().tobytes() for _, batch in expected}) == 4


def test_fit_changes_the_weights_and_writes_the_published_columns(name, module, tmp_path):
    initial_weights = next(module.network.parameters()).clone()
    fit(module, tmp_path)
    assert not torch.equal(next(module.network.parameters()), initial_weights)
    expected_columns = set(pd.read_csv(RESULTS / f"sample/curves/{name}.csv")) - {"run"}
    assert set(pd.read_csv(tmp_path / CURVE_NAME)) >= expected_columns
