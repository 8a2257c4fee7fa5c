"""The worked examples of docs/studies.md, run as written on synthetic recordings."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import pytest
from commands import run_command, save_textgrid, write_audio
from parselmouth.praat import call
from signals import make_egg, make_voice

pytestmark = pytest.mark.usefixtures("working_directory")

PAGE = Path(__file__).parents[2] / "docs/studies.md"
TONES = {"ma1": [4, 4, 4], "ma2": [-1, 1, 4], "ma3": [-2, -6, -2], "ma4": [5, 1, -4]}  # semitones


def read_code_blocks(heading):
    """Return the code blocks of the study under `heading`."""
    (section,) = [part for part in PAGE.read_text(encoding="utf-8").split("\n## ") if part.startswith(heading)]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def run_shell_line(line):
    program, *arguments, redirection, output_path = shlex.split(line)
    assert (program, redirection) == ("eggpro", ">")
    Path(output_path).write_bytes(run_command(*arguments).stdout_bytes)


def run_python_block(code):
    namespace = {}
    exec(code, namespace)
    return namespace


@pytest.mark.slow
def test_voice_quality_study_recovers_open_quotients():
    silence = np.zeros(8000)
    for name, f0 in (("ana", 200), ("ben", 100)):
        egg = np.concatenate([make_egg(f0, 0.5, open_quotient=0.45), silence, make_egg(f0, 0.5, open_quotient=0.7)])
        speech = np.concatenate([make_voice(f0, 0.5), silence, make_voice(f0, 0.5)])
        write_audio(f"session/{name}.wav", np.stack([speech, -egg], axis=1))
        save_textgrid(f"session/{name}.TextGrid", ["modal", "", "breathy"], tiers=("words", "vowels"))
    detection_step, measurement_step, comparison_step = read_code_blocks("Voice quality")

    run_shell_line(detection_step)
    assert pd.read_csv("first.csv")["polarity"].tolist() == ["falling"] * 4
    assert len(list(Path("closures").glob("*.png"))) == 4

    closures = parselmouth.read("closures/ben.PointProcess")
    call(closures, "Remove point near", 0.25)
    closures.save("closures/ben.PointProcess")

    run_shell_line(measurement_step)
    namespace = run_python_block(comparison_step)
    assert namespace["by_voice"].to_dict() == pytest.approx({"modal": 0.45, "breathy": 0.7}, abs=0.03)
    assert namespace["quality"]["f0_hz"].tolist() == pytest.approx([200] * 10 + [100, 100, 50] + [100] * 7, rel=0.01)


@pytest.mark.slow
def test_tone_contour_study_recovers_contours():
    def make_syllable(base_hz, semitones):
        return make_voice(lambda time: base_hz * 2 ** (np.interp(time, [0, 0.25, 0.5], semitones) / 12), 0.5)

    for speaker, base_hz in (("li", 220), ("wang", 110)):
        parts = [part for shape in TONES.values() for part in (make_syllable(base_hz, shape), np.zeros(8000))]
        write_audio(f"words/{speaker}/list.wav", np.concatenate(parts))
        labels = [label for tone in TONES for label in (tone, "sil")]
        save_textgrid(f"words/{speaker}/list.TextGrid", labels, tiers=("syllables",))
    tracking_step, measurement_step, averaging_step = read_code_blocks("Tone contours")

    run_shell_line(tracking_step)
    assert len(pd.read_csv("first.csv")) == len(list(Path("tracks").rglob("*.png"))) == 8

    tier = parselmouth.read("tracks/wang/list.PitchTier")
    call(tier, "Remove points between", 2.2, 2.3)
    tier.save("tracks/wang/list.PitchTier")

    run_shell_line(measurement_step)
    namespace = run_python_block(averaging_step)
    unvoiced = namespace["tones"][namespace["tones"]["f0_hz"].isna()]
    assert unvoiced[["speaker", "label", "point"]].to_numpy().tolist() == [["wang", "ma3", 5], ["wang", "ma3", 6]]
    expected = np.array([np.interp(np.arange(0.05, 1, 0.1), [0, 0.5, 1], shape) for shape in TONES.values()]).T
    np.testing.assert_allclose(namespace["contours"], expected - expected.mean(), atol=0.4)
