"""`--corrected` with results that were edited and saved in Praat."""

from pathlib import Path

import numpy as np
import parselmouth
import pytest
from commands import run_command, run_for_table, save_textgrid, write_audio
from parselmouth.praat import call
from signals import compute_cents_error, make_egg, make_voice

from eggpro import PitchTrack

pytestmark = pytest.mark.usefixtures("working_directory")


def apply_praat_commands(path, *commands, file_format="TEXT"):
    praat_object = parselmouth.read(path)
    for command in commands:
        call(praat_object, *command)
    praat_object.save(path, file_format)


@pytest.mark.parametrize("file_format", ["TEXT", "SHORT_TEXT", "BINARY"])
@pytest.mark.parametrize(("command", "name"), [("pitch", "a.PitchTier"), ("cycles", "a.PointProcess")])
def test_file_saved_by_praat_gives_same_table_and_is_never_replaced(command, name, file_format, synthetic_utterance):
    write_audio("a.wav", synthetic_utterance[command == "cycles"])
    run_command(command, "a.wav", "-o", name)
    run_command(command, "a.wav", "-o", name, "--overwrite")  # Praat has not saved it yet
    apply_praat_commands(name, file_format=file_format)
    saved_bytes = Path(name).read_bytes()
    assert run_command(command, "a.wav", "--corrected", name).stdout == run_command(command, "a.wav").stdout
    assert "saved by Praat" in run_command(command, "a.wav", "-o", name, "--overwrite", status=1).stderr
    assert (
        "is an input" in run_command(command, "a.wav", "-o", name, "--corrected", name, "--overwrite", status=1).stderr
    )
    assert Path(name).read_bytes() == saved_bytes


def test_egg_never_replaces_annotated_textgrid():
    save_textgrid("a.TextGrid", ["ə"])  # in UTF-16
    assert "saved by Praat" in run_command("egg", "a.wav", "-o", "a.TextGrid", "--overwrite", status=1).stderr


def test_corrected_applies_moved_removed_and_added_points():
    before = run_for_table("pitch", "a.wav")
    run_command("pitch", "a.wav", "-o", "a.PitchTier")
    add_commands = [("Add point", time, f0_hz) for time, f0_hz in ((0.703, 100), (0.753, 150), (0.803, 200))]
    apply_praat_commands(
        "a.PitchTier", ("Multiply frequencies", 1.095, 1.205, 0.5), ("Remove point near", 0.25), *add_commands
    )
    after = run_for_table("pitch", "a.wav", "--corrected", "a.PitchTier")
    changed_frames = [25, *range(70, 81), *range(110, 121)]
    assert after.drop(changed_frames).equals(before.drop(changed_frames))
    assert np.isnan(after["f0_hz"][25]) and after["confidence"][changed_frames].tolist() == [0] + [1] * 22
    np.testing.assert_allclose(after["f0_hz"][71:81], np.arange(107, 200, 10))
    np.testing.assert_allclose(after["f0_hz"][110:121], before["f0_hz"][110:121] / 2, atol=0.001)


@pytest.mark.parametrize("point_times", [[], [0.1], [0.1, 0.15, 1.3]])
def test_corrected_voices_only_frames_of_isolated_points(point_times):
    run_command("pitch", "a.wav", "-o", "a.PitchTier")
    apply_praat_commands(
        "a.PitchTier", ("Remove points between", 0, 2), *(("Add point", time, 99) for time in point_times)
    )
    assert run_for_table("pitch", "a.wav", "--corrected", "a.PitchTier").dropna()["time_s"].tolist() == point_times


@pytest.mark.parametrize("hop", [0.002, 0.01, 0.03])
def test_corrected_reads_praat_pitch_tier_at_any_hop(hop):
    pitch = parselmouth.Sound("a.wav").to_pitch()
    call(pitch, "Down to PitchTier").save("a.PitchTier")
    rows = run_for_table("pitch", "a.wav", "--corrected", "a.PitchTier", "--hop", hop).set_index("time_s")["f0_hz"]
    assert rows.loc[0.55:0.95].isna().all()
    assert (compute_cents_error(rows.loc[0.05:0.45], 120) < 5).all()
    assert (compute_cents_error(rows.loc[1.05:1.45], 240) < 5).all()


def test_corrected_directory_may_cover_some_recordings():
    for name in ("x/a", "x/b", "y/a"):
        write_audio(f"in/{name}.wav", make_egg(100))
    before = run_for_table("cycles", "in", "-f", "PointProcess", "-o", "fixed")["cycles"]
    apply_praat_commands("fixed/y/a.PointProcess", ("Remove point near", 0.5))
    Path("fixed/x/b.PointProcess").rename("fixed/x/typo.PointProcess")
    assert (run_for_table("cycles", "in", "--corrected", "fixed")["cycles"] - before).tolist() == [0, 0, -1]
    message = run_command("cycles", "in", "--corrected", "fixed").stderr
    assert "2 of 3 recordings" in message and "typo.PointProcess" in message
    assert "--corrected" in run_command("cycles", "a.wav", "--corrected", "fixed", status=2).stderr


def test_corrected_rejects_mismatched_file():
    write_audio("short.wav", make_voice(seconds=0.5))
    run_command("pitch", "a.wav", "-o", "a.PitchTier")
    message = run_command("pitch", "short.wav", "--corrected", "a.PitchTier", status=1).stderr
    assert "a.PitchTier" in message and "0.500 s" in message
    assert "a.PitchTier" in run_command("cycles", "a.wav", "--corrected", "a.PitchTier", status=1).stderr


@pytest.mark.parametrize("duration_s", [0.9, 1.1])
def test_corrected_rejects_tier_with_other_duration(duration_s):
    write_audio("other.wav", np.append(make_voice(seconds=0.5), np.zeros(round(16000 * (duration_s - 0.5)))))
    write_audio("b.wav", make_voice(seconds=1))
    run_command("pitch", "other.wav", "-o", "other.PitchTier")
    message = run_command("pitch", "b.wav", "--corrected", "other.PitchTier", status=1).stderr
    assert f"other.PitchTier lasts {duration_s:.3f} s" in message and "recording lasts 1.000 s" in message


def test_corrected_accepts_tier_that_ends_at_last_frame_of_long_hop():
    write_audio("b.wav", make_voice(seconds=0.99))
    run_command("pitch", "b.wav", "-o", "b.PitchTier", "--hop", 0.1)
    assert run_for_table("pitch", "b.wav", "--corrected", "b.PitchTier")["f0_hz"][20:80].notna().all()


@pytest.mark.parametrize("shift_s", [-0.008, 0.003, 0.008, 0.013])
def test_corrected_equals_loaded_tier_with_moved_point(shift_s):
    run_command("pitch", "a.wav", "-o", "a.PitchTier")
    apply_praat_commands("a.PitchTier", ("Remove point near", 0.25), ("Add point", 0.25 + shift_s, 125))
    rows = run_for_table("pitch", "a.wav", "--corrected", "a.PitchTier")
    np.testing.assert_allclose(rows["f0_hz"], PitchTrack.load("a.PitchTier").at(rows["time_s"]).f0, atol=0.002)
    assert np.isnan(rows["f0_hz"][25]) == (abs(shift_s) > 0.01)


@pytest.mark.parametrize("extra_arguments", [[], ["--overwrite"]])
def test_resume_keeps_corrections_and_adds_new_recordings(extra_arguments):
    write_audio("in/a.wav", make_voice())
    run_command("pitch", "in", "-f", "PitchTier", "-o", "out")
    apply_praat_commands("out/a.PitchTier", ("Remove point near", 0.5))
    saved_bytes = Path("out/a.PitchTier").read_bytes()
    write_audio("in/b.wav", make_voice())
    result = run_command("pitch", "in", "-f", "PitchTier", "-o", "out", "--resume", *extra_arguments)
    assert result.stdout == run_command("pitch", "in").stdout and result.stderr.count("is kept") == 1
    assert Path("out/a.PitchTier").read_bytes() == saved_bytes and Path("out/b.PitchTier").exists()


def test_corrected_stylised_tier_keeps_voicing_and_interpolates():
    before = run_for_table("pitch", "a.wav")
    run_command("pitch", "a.wav", "-o", "a.PitchTier")
    apply_praat_commands("a.PitchTier", ("Stylize", 2, "semitones"))
    after = run_for_table("pitch", "a.wav", "--corrected", "a.PitchTier").dropna()
    assert after.index.equals(before.dropna().index)
    tier = parselmouth.read("a.PitchTier")
    np.testing.assert_allclose(after["f0_hz"], [call(tier, "Get value at time", t) for t in after["time_s"]], atol=0.01)


def test_corrected_point_between_frames_appears_in_point_table():
    save_textgrid("a.TextGrid", ["a", "", ""])
    points = ["pitch", "a.wav", "--textgrid", "a.TextGrid", "--points", 2]
    time = run_for_table(*points)["time_s"][0]
    assert 0.1 < time * 100 % 1 < 0.9
    run_command("pitch", "a.wav", "-o", "a.PitchTier")
    apply_praat_commands("a.PitchTier", ("Add point", time, 133))
    assert run_for_table(*points, "--corrected", "a.PitchTier")["f0_hz"][0] == 133
