"""The figures of `--plot`."""

import os
from pathlib import Path

import av
import numpy as np
import pytest
from commands import run_command, run_process, save_textgrid, write_audio
from signals import make_egg

from eggpro.cli.figures import sanitise_name

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize("command", ["pitch", "cycles"])
@pytest.mark.slow
def test_plot_accepts_any_label_without_warning(command):
    write_audio("a.wav", make_egg(seconds=1.5))
    labels = ["../../x", "ʔə̰˧˩ 妈\U00013000", "$\\frac$\n" + "é" * 300, "past the end"]
    save_textgrid("a.TextGrid", labels)
    result = run_process(command, "a.wav", "--textgrid", ".", "--plot", "-o", "out")
    assert (result.returncode, result.stderr) == (0, "")
    figure_paths = sorted(Path().rglob("*.png"))
    assert [path.name.split(".")[-3] for path in figure_paths] == ["0001", "0002", "0003", "0004"]
    assert {path.parent for path in figure_paths} == {Path("out")} and "ʔə̰˧˩_妈" in figure_paths[1].name


def test_plot_writes_figure_for_each_duplicate_tier():
    save_textgrid("a.TextGrid", ["a"], tiers=("x", "x"))
    run_command("pitch", "a.wav", "--textgrid", ".", "--plot")
    assert len(list(Path().glob("*.png"))) == 2


@pytest.mark.parametrize("command", ["pitch", "cycles"])
def test_plot_decoding_passes_do_not_grow_with_figure_count(command, monkeypatch):
    def count_decoding_passes(count):
        save_textgrid("a.TextGrid", ["a"] * count, interval_s=0.2)
        open_calls.clear()
        run_command(command, "a.wav", "--textgrid", ".", "--plot", "--overwrite")
        return len(open_calls)

    open_calls, open_media = [], av.open
    monkeypatch.setattr(av, "open", lambda *args, **kwargs: open_calls.append(args) or open_media(*args, **kwargs))
    assert 0 < count_decoding_passes(1) == count_decoding_passes(2)


def test_sanitise_name_returns_portable_name():
    rng = np.random.default_rng(0)
    for _ in range(300):
        text = "".join(map(chr, rng.integers(0, rng.choice([128, 0x3000, 0x11000]), rng.integers(0, 80))))
        name = sanitise_name(text)
        assert 0 < len(os.fsencode(name)) <= 40 and name.isprintable() and not set(name) & set('<>:"/\\|?*. ')


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("command", ["pitch", "cycles"])
@pytest.mark.slow
def test_plot_accepts_silence_and_single_sample(command):
    for name, samples in {"one": [0.5], "short": np.zeros(300), "long": np.zeros(21 * 16000)}.items():
        write_audio(f"in/{name}.wav", samples)
    assert run_command(command, "in", "--plot", "-o", "out").stderr == ""
    assert len(list(Path("out").glob("*.png"))) == 3
