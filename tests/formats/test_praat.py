"""Reading and writing Praat's files, with Praat as the reference."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from signals import make_voice

from eggpro import PitchTrack
from eggpro.formats import praat
from eggpro.formats.praat import Interval, read_intervals, read_point_process

SAVE_COMMANDS = ["Save as text file", "Save as short text file", "Save as binary file"]
LABELS = ["@", "", "?", 'say "a"', "mā 妈 𝄞", "two\nlines\t0\n1", " ", "nan", "ˈa\\sw"]
HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
SHORT_TEXTGRID = HEADER + '0 2 <exists> 1\n"IntervalTier" "words" 0 2 2\n0 6.25e-05 "one"\n6.25e-05 2 "café"'


@pytest.fixture
def textgrid():
    """Create a point tier, two tiers of the same name, and a tier whose name is another tier's number."""
    textgrid = call("Create TextGrid", -0.5, 3, "points words words 2", "points")
    for i, label in enumerate(LABELS, 1):
        call(textgrid, "Insert boundary", 2, i / 7)
        call(textgrid, "Set interval text", 2, i, label)
    call(textgrid, "Set interval text", 3, 1, "tie")
    call(textgrid, "Set interval text", 4, 1, " last ")
    return textgrid


@pytest.mark.parametrize("command", [*SAVE_COMMANDS, "Save as chronological text file"])
def test_read_intervals_matches_praat_in_each_format(tmp_path, textgrid, command):
    call(textgrid, command, str(tmp_path / "a.TextGrid"))
    edges = [-0.5, *(np.arange(1, 10) / 7)]
    expected = [Interval("words", i + 1, text, *edges[i : i + 2]) for i, text in enumerate(LABELS) if text.strip()]
    expected += [Interval("words", 1, "tie", -0.5, 3), Interval("2", 1, "last", -0.5, 3)]
    assert read_intervals(tmp_path / "a.TextGrid") == expected


def test_read_intervals_filters_by_tier_and_label(tmp_path, textgrid):
    path = tmp_path / "a.TextGrid"
    textgrid.save(str(path))

    def read_labels(*filters):
        return [interval.label for interval in read_intervals(path, *filters)]

    assert read_labels("words", "^t") == ["two\nlines\t0\n1", "tie"]
    assert read_labels("3") == read_labels(3) == ["tie"]
    assert read_labels("2") == ["last"] and read_labels(2, "^@$") == ["@"]
    with pytest.raises(ValueError, match=r"no interval tier points; it has: words \(2\), words \(3\), 2 \(4\)"):
        read_labels("points")
    with pytest.raises(ValueError, match="label must be a regular expression"):
        read_labels(None, "(")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_read_intervals_accepts_encodings_and_newlines(tmp_path, encoding, newline):
    (tmp_path / "a.TextGrid").write_bytes(SHORT_TEXTGRID.replace("\n", newline).encode(encoding))
    assert read_intervals(tmp_path / "a.TextGrid")[1] == ("words", 2, "café", 6.25e-05, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
@pytest.mark.parametrize("name", ["é 日本.textgrid", os.fsdecode(b"\xe9.TextGrid"), "~a\n*.wav"])
def test_read_intervals_accepts_unusual_file_names(tmp_path, name):
    (tmp_path / name).write_text(SHORT_TEXTGRID, "utf-8")
    assert len(read_intervals(tmp_path / name)) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHORT_TEXTGRID[:-20], "Early end"),
        ("", "expected a TextGrid"),
        (HEADER + "xmin = 0\nxmax = 1\ntiers? <absent>\n", "without tiers"),
        ("ooBinaryFile\x08TextGrid" + "\0" * 40, "without tiers"),
        ("".join(praat.format_point_process(np.array([0.5]), 1)), "expected a TextGrid; got a PointProcess"),
        ("".join(praat.format_point_textgrid(np.array([0.5]), 1)), "no interval tier"),
    ],
)
def test_read_intervals_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "a.TextGrid").write_text(content, "utf-8")
    with pytest.raises(ValueError, match=f"a.TextGrid.*{message}"):
        read_intervals(tmp_path / "a.TextGrid")


@pytest.mark.parametrize("first_line", ["#! praat", "#! ooTextFile"])
def test_praat_script_is_rejected_without_execution(tmp_path, first_line):
    (tmp_path / "a.TextGrid").write_text(f'{first_line}\nwriteFile: "{tmp_path / "executed"}", "x"\n')
    for read in (read_intervals, read_point_process, PitchTrack.load):
        with pytest.raises(ValueError, match="a.TextGrid"):
            read(tmp_path / "a.TextGrid")
    assert not (tmp_path / "executed").exists()


def test_read_intervals_warns_about_zero_duration(tmp_path, caplog):
    (tmp_path / "a.TextGrid").write_text(
        HEADER + '0 3 <exists> 1 "IntervalTier" "w" 0 3 3\n0 1 "a"\n1 1 "x"\n1 3 "b"\n'
    )
    assert [interval.label for interval in read_intervals(tmp_path / "a.TextGrid")] == ["a", "x"]
    assert "interval 2" in caplog.text


def test_read_intervals_is_thread_safe(tmp_path):
    sizes = [20_000, *range(1, 30)]
    for size in sizes:
        intervals = "".join(f'{i} {i + 1} "{size}"\n' for i in range(size))
        (tmp_path / str(size)).write_text(
            f'{HEADER}0 {size} <exists> 1 "IntervalTier" "w" 0 {size} {size}\n{intervals}'
        )
    with ThreadPoolExecutor(8) as pool:
        for size, actual in zip(sizes, pool.map(read_intervals, [tmp_path / str(size) for size in sizes])):
            assert actual == [("w", i + 1, str(size), i, i + 1) for i in range(size)]


@pytest.mark.parametrize("command", SAVE_COMMANDS)
@pytest.mark.parametrize("point_count", [0, 1, 500])
def test_point_process_round_trips_through_praat_exactly(tmp_path, command, point_count):
    times = np.sort(np.random.default_rng(0).uniform(0, 2, point_count))
    (tmp_path / "eggpro").write_text("".join(praat.format_point_process(times, 2)))
    call(parselmouth.read(str(tmp_path / "eggpro")), command, str(tmp_path / "praat"))
    np.testing.assert_array_equal(read_point_process(tmp_path / "praat"), times)


@pytest.fixture
def pitch():
    return parselmouth.Sound(np.concatenate([make_voice(), np.zeros(4000), make_voice()]), 16000).to_pitch()


@pytest.mark.parametrize("command", SAVE_COMMANDS)
@pytest.mark.parametrize("ceiling", [600, 76])
def test_loaded_pitch_matches_praat(tmp_path, pitch, command, ceiling):
    pitch.ceiling = ceiling
    call(pitch, command, str(tmp_path / "a.Pitch"))
    track = PitchTrack.load(tmp_path / "a.Pitch")
    np.testing.assert_array_equal(track.times, pitch.xs())
    np.testing.assert_array_equal(
        track.f0, [call(pitch, "Get value in frame", i + 1, "Hertz") for i in range(pitch.nx)]
    )


def test_pitch_tier_from_praat_matches_its_pitch(tmp_path, pitch):
    pitch.save(str(tmp_path / "a.Pitch"))
    call(pitch, "Down to PitchTier").save(str(tmp_path / "a.PitchTier"))
    frames = PitchTrack.load(tmp_path / "a.Pitch")
    np.testing.assert_allclose(PitchTrack.load(tmp_path / "a.PitchTier").at(frames.times).f0, frames.f0)


def test_pitch_with_zeroed_tail_is_rejected(tmp_path, pitch):
    pitch.save(str(tmp_path / "a.Pitch"), "BINARY")
    content = (tmp_path / "a.Pitch").read_bytes()
    for byte_count in (60, len(content) // 2):
        (tmp_path / "a.Pitch").write_bytes(content[:byte_count].ljust(len(content), b"\0"))
        with pytest.raises(ValueError, match="a.Pitch is damaged"):
            PitchTrack.load(tmp_path / "a.Pitch")
