"""Run the example of docs/training.md on synthetic stereo recordings."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import eggpro
from eggpro.research.corpora.voices import Voice, synthesise_utterance

PAGE = Path(__file__).parents[2] / "docs/training.md"


@pytest.mark.slow
def test_example_trains_a_codec_that_predicts_a_held_out_egg(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    rng = np.random.default_rng(3)
    voice = Voice.sample(rng, 130)
    for index, (sr, polarity) in enumerate([(16000, 1), (48000, -1), (22050, -1), (44100, 1)]):
        speech, egg, _ = synthesise_utterance(voice, 3.0, rng)
        audio = soxr.resample(np.column_stack([speech, polarity * egg]), 16000, sr)
        soundfile.write(f"recordings/{index}.wav", audio, sr, "FLOAT")

    names = {}
    for block in re.findall("```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block.replace("STEP_COUNT = 2000", "STEP_COUNT = 40"), names)

    assert names["scores"].ppmcc > 0.7
    from_onnx = eggpro.reconstruct_egg("recordings/3.wav", channel=0, method="eggcodec", checkpoint="codec.onnx")
    assert np.corrcoef(from_onnx.egg, names["result"].egg)[0, 1] > 0.9999
