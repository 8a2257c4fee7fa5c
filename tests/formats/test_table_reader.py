"""Tables of times and F0 from other tools."""

import numpy as np
import pandas as pd
import pytest

import eggpro
from eggpro import PitchTrack
from eggpro.formats.tracks import AllVoicedWarning, load_track

TIMES = np.arange(50) * 0.01
F0_HZ = np.linspace(110, 180, 50)
TABLES = {
    "plain": "time_s,f0_hz\n0,0\n0.01,100.5\n0.02,101\n0.03,\n",
    "no header": "0,\n0.01,100.5\n0.02,101\n0.03,NaN\n",
    "tabs": "Time\tF0\r\n0\tnan\r\n0.01\t100.5\r\n0.02\t101\r\n0.03\t\r\n",
    "decimal commas": "time;f0\n0;0\n0,01;100,5\n0,02;101\n0,03;\n;\n",
    "spaces and decimal commas": "0,00 0\n0,01 100,5\n0,02 101,0\n0,03 0\n",
    "quoted decimal commas": '"0","0"\n"0,01","100,5"\n"0,02","101"\n"0,03",""\n',
    "Praat listing": "Time_s   F0_Hz\n0   --undefined--\n0.01   100.5\n0.02   101\n0.03   --undefined--\n",
    "units": "Time (ms) Pitch (Hz)\n0 0\n10 100.5\n20 101\n30 -1\n",
    "title": "Speaker 7, take 2\n\ntime,frequency\n0,0\n\n1e-2,100.5\n0.02,101\n0.03,0\n",
    "comment header": "# time f0\n0 0\n0.01 100.5\n0.02 101\n0.03 0\n",
    "index and order": ",f0,label,time\n0,,a,0\n1,100.5,a,0.01\n2,101,b,0.02\n3,,b,0.03\n",
    "voicing column": "timestamp,pitch_hz,voiced\n0,90,false\n0.01,100.5,true\n0.02,101,True\n0.03,90,0\n",
    "Hz beside semitones": "time,f0 (st),f0 (Hz)\n0,,\n0.01,0.1,100.5\n0.02,0.2,101\n0.03,,\n",
    "German names": "Zeit;Grundfrequenz\n0;0\n0,01;100,5\n0,02;101\n0,03;0\n",
    "R's write.table": '"time" "f0"\n0 NA\n0.01 100.5\n0.02 101\n0.03 NA\n',
    "title of time and pitch": "Pitch over time\ntime f0\n0 0\n0.01 100.5\n0.02 101\n0.03 0\n",
    "title with a number": "2024 pilot study\n0 0\n0.01 100.5\n0.02 101\n0.03 0\n",
    "title with a number in the time column": "2024 pilot\n0 0\n0.01 100.5\n0.02 101\n0.03 0\n",
    "banner": "######\n0 0\n0.01 100.5\n0.02 101\n0.03 0\n",
    "index and unknown F0 name": ",time,estimate\n0,0,\n1,0.01,100.5\n2,0.02,101\n3,0.03,\n",
    "times as the index": ",f0\n0.0,\n0.01,100.5\n0.02,101\n0.03,\n",
    "labels without a header": '0,0,a\n0.01,100.5,"b\n0.02,101,b\n0.03,0,c\n',
    "file names first": "file,time,f0\na,0,0\na,0.01,100.5\na,0.02,101\na,0.03,0\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dialect", TABLES)
def test_load_track_reads_table_dialect(tmp_path, dialect, encoding):
    (tmp_path / "a.txt").write_bytes(TABLES[dialect].encode(encoding))
    track = PitchTrack.load(tmp_path / "a.txt")
    np.testing.assert_allclose(track.times, [0, 0.01, 0.02, 0.03])
    np.testing.assert_array_equal(track.f0, [np.nan, 100.5, 101, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n100\n101\n", "--hop"),
        ("0 0\n10 100\n20 101\n", "time_ms"),
        ("0,0\n0.02,100\n0.01,101\n", "ascending.*0.01 s at line 3"),
        ("time,f0\n0,0\n0.01,1o0\n", "line 3: .*'1o0'"),
        ("time,f0\n#DIV/0!,0\n0.01,100\n", "line 2: .*'#div/0!'"),
        ("time,f0\n,0\n0.01,100\n", "line 2: the time is missing"),
        ("time,f0,pitch\n0,1,2\n", "several columns"),
        ("a,b,c\n0,1,2\n0.01,1,2\n", r"2 \(b\), 3 \(c\).*--f0-column"),
        ("time\tf0\n", "no rows"),
        ("", "no table"),
        ("time,f0\n0\n0.01\n", "no rows that match the 2 columns"),
        ("time,f0\n0,0\n0.01,inf\n", "line 3: .*'inf'"),
        ("time,f0\n0,00,0\n0,01,100,5\n", "line 2: expected 2 cells; got 3"),
        ("time\tf0\n0\t990.5\n0.01\t1,050\n", "line 3: '1,050' has a comma"),
        ("time f0 confidence\n0  0.1\n0.01 100 0.9\n", "line 2: expected 3 cells; got 2"),
        ("0 1 100\n0.01 1 101\n", "several columns could be F0"),
        ("0 0\n0.01 1\n0.02 1\n", "voicing flag"),
        ("time,f0\n0,false\n0.01,true\n", "voicing flag"),
        ("time,voiced\n0,0\n0.01,0\n", "'voiced' is not F0"),
        ("time,intensity\n0,75\n0.01,80\n", "'intensity' is not F0"),
        ("time pitch semitones\n0 85\n0.01 86\n", "line 2: expected 3 cells; got 2"),
        ("# Semitones re 1 Hz\n0,85\n0.01,86\n", "title.*semitones"),
        ("time,f0\n0,-3.5\n0.01,-3.4\n0.02,-3.2\n", "never above 0"),
        ("time,f0\n0.001,100\n0.002,100\n0.003,100\n1700000000,100\n", "1700000000 s at line 5"),
        ("time,f0\n0,0\n0.01,100\n0.02,100\n300,100\n", "300 s at line 5"),
        ("time,f0\n-999,0\n0.01,100\n0.02,100\n0.03,100\n", "-999 s at line 2"),
        ("time,f0\n0,0\n0.01,100\n1e9,100\n0.03,100\n0.04,100\n", "1000000000 s at line 4"),
        ("time,f0\n0,0\n0.01,100\n0.02,100\n0.03,100\n1e9,100\n2e9,100\n", "1000000000 s at line 6"),
        ("time_s\n0\n0.01\n", "no F0 column"),
        ("time_s,\n0,\n0.01,\n", "no F0 column"),
        (",time_s\n0,0\n1,0.01\n", "no F0 column"),
        (",f0\n0,100\n1,101\n", "--hop"),
        ("time,t,f0\n0,0,100\n", "one time column"),
        ("0 0\n0.01 100 a\n", "line 1: expected 3 cells; got 2"),
    ],
)
def test_load_track_rejects_invalid_table(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=f"a.csv.*{message}"):
        PitchTrack.load(tmp_path / "a.csv")


@pytest.mark.parametrize("text", ["0\n100.5\n101\n", "0.0 0.0 0.0 0.07\n100.5 1.0 8.0 0.07\n101 1.0 8.0 0.05\n"])
def test_load_track_derives_times_from_hop(tmp_path, text):
    (tmp_path / "a.f0").write_text(text)
    track = load_track(tmp_path / "a.f0", hop_s=0.015)
    np.testing.assert_array_equal([track.times, track.f0], [[0, 0.015, 0.03], [np.nan, 100.5, 101]])


@pytest.mark.parametrize("name", ["f0", "estimate", None])
@pytest.mark.parametrize("options", [{}, {"sep": "\t"}, {"header": False}, {"index_label": "frame"}])
@pytest.mark.parametrize("first_index", [0, 1])
def test_load_track_ignores_index_column(tmp_path, name, options, first_index):
    f0_hz = np.where(TIMES < 0.1, np.nan, F0_HZ)
    pd.Series(f0_hz, first_index + np.arange(50), name=name).to_csv(tmp_path / "a.csv", **options)
    track = load_track(tmp_path / "a.csv", hop_s=0.01)
    np.testing.assert_allclose([track.times, track.f0], [TIMES, f0_hz])


def test_load_track_rejects_index_with_missing_rows(tmp_path):
    pd.Series(F0_HZ, name="f0").drop([7, 8]).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="Row numbers must be consecutive"):
        load_track(tmp_path / "a.csv", hop_s=0.01)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "inf", "-Inf", "Err:502", "1e999"])
@pytest.mark.parametrize(
    "template",
    ["0,{0}\n0.01,100\n", "{0};100\n0,01;100\n", "{0} {0}\n0.01 100\n", "0,{0},a\n0.01,100,a\n", "{0}\n100\n"],
)
def test_load_track_rejects_invalid_number_in_first_row(tmp_path, template, cell):
    (tmp_path / "a.csv").write_text(template.format(cell))
    with pytest.raises(ValueError, match="line 1: expected a finite number"):
        load_track(tmp_path / "a.csv", hop_s=None if "0.01" in template or "0,01" in template else 0.01)


@pytest.mark.parametrize("cell", ["1o0", "#WERT!", "####"])
def test_load_track_rejects_any_text_beside_first_time(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"0,{cell}\n0.01,100\n")
    with pytest.raises(ValueError, match="line 1: expected a finite number"):
        load_track(tmp_path / "a.csv")


def test_load_track_rejects_times_as_only_column_with_hop(tmp_path):
    with pytest.raises(ValueError, match="suggests times"):
        load_track(write_table(tmp_path / "a.csv", "", 0.1 * np.arange(2000)), hop_s=0.1)


def test_load_track_marks_gaps_of_voiced_only_table_as_unvoiced(tmp_path):
    (tmp_path / "a.csv").write_text("0.1,100\n0.11,100\n0.12,100\n0.5,100\n0.51,100\n")
    assert PitchTrack.load(tmp_path / "a.csv").at([0.11, 0.2, 0.5]).voiced.tolist() == [True, False, True]


def write_table(path, header, *columns, delimiter=","):
    np.savetxt(path, np.column_stack(columns), "%.6f", delimiter, header=header, comments="")
    return path


@pytest.mark.parametrize(
    "name",
    [
        "pitch (semitones)",
        "F0 (st re 100 Hz)",
        "f0_st",
        "f0Semitones",
        "cents",
        "f0_cent",
        "pitch_mel",
        "F0 [ERB]",
        "Bark",
        "log F0",
        "logf0",
        "lf0",
        "ln(f0)",
        "log2_f0",
        "f0_log",
        "log_hz",
        "midi",
        "MIDI note",
        "pitchMidi",
        "F0 (kHz)",
        "freq_khz",
        "f0_z",
    ],
)
@pytest.mark.parametrize("f0_column", [None, 2])
def test_load_track_rejects_header_with_other_unit(tmp_path, name, f0_column):
    with pytest.raises(ValueError, match="not in Hz"):
        load_track(write_table(tmp_path / "a.csv", f"time,{name}", TIMES, F0_HZ), f0_column=f0_column)


@pytest.mark.parametrize("name", ["estimate", "f0_est", "Melodia", "f0_smooth", "test", "center", "F0 (Hz)", "stone"])
def test_load_track_accepts_header_that_contains_unit_substring(tmp_path, name):
    np.testing.assert_allclose(load_track(write_table(tmp_path / "a.csv", f"time,{name}", TIMES, F0_HZ)).f0, F0_HZ)


F0_IN_OTHER_UNITS = {
    "semitones above 100 Hz": 12 * np.log2(F0_HZ / 100),
    "MIDI": 69 + 12 * np.log2(F0_HZ / 440),
    "cents above 10 Hz": 1200 * np.log2(F0_HZ / 10),
    "ERB": 21.4 * np.log10(1 + 0.00437 * F0_HZ),
    "log": np.log(F0_HZ),
    "kHz": F0_HZ / 1000,
}


@pytest.mark.parametrize("header", ["", "time,pitch"])
@pytest.mark.parametrize("unit", F0_IN_OTHER_UNITS)
def test_load_track_rejects_values_in_other_unit(tmp_path, header, unit):
    with pytest.raises(ValueError, match="F0 in Hz"):
        load_track(write_table(tmp_path / "a.csv", header, TIMES, F0_IN_OTHER_UNITS[unit]))


def test_load_track_accepts_low_f0_declared_as_hz(tmp_path):
    assert load_track(write_table(tmp_path / "a.csv", "time_s,f0_hz", TIMES, F0_HZ / 5)).voiced.all()
    assert load_track(write_table(tmp_path / "b.csv", "", TIMES, F0_HZ / 5), f0_column=2).voiced.all()


@pytest.mark.parametrize("values", [F0_HZ > 150, np.log(F0_HZ), (TIMES, F0_HZ / 1000)])
def test_score_rejects_array_in_other_unit(values):
    with pytest.raises(ValueError, match="estimate.*F0 in Hz"):
        eggpro.score(F0_HZ, values)


@pytest.mark.parametrize("hop_s", [None, 0.02])
def test_load_track_selects_f0_column_by_number_or_name(tmp_path, hop_s):
    reaper_path = write_table(
        tmp_path / "a.f0", "EST_File Track\nEST_Header_End", TIMES, F0_HZ > 0, F0_HZ, delimiter=" "
    )
    with pytest.raises(ValueError, match="--f0-column"):
        load_track(reaper_path, hop_s=hop_s)
    with pytest.raises(ValueError, match="voicing flag"):
        load_track(reaper_path, hop_s=hop_s, f0_column=2)
    with pytest.raises(ValueError, match="f0_column.*1 to 3.*'4'"):
        load_track(reaper_path, hop_s=hop_s, f0_column=4)
    named_path = write_table(tmp_path / "b.csv", "time,Yin,Swipe", TIMES, 2 * F0_HZ, F0_HZ)
    for track in (
        load_track(reaper_path, hop_s=hop_s, f0_column=3),
        load_track(named_path, hop_s=hop_s, f0_column="Swipe"),
    ):
        np.testing.assert_allclose([track.times, track.f0], [TIMES, F0_HZ])


def test_load_track_without_times_drops_no_frame(tmp_path):
    (tmp_path / "a.txt").write_text("f0\nNaN\nNaN\n100\n")
    np.testing.assert_array_equal(load_track(tmp_path / "a.txt", hop_s=0.01).f0, [np.nan, np.nan, 100])
    (tmp_path / "a.txt").write_text("100\n101\n\n102\n")
    with pytest.raises(ValueError, match="line 3 is blank"):
        load_track(tmp_path / "a.txt", hop_s=0.01)
    (tmp_path / "a.txt").write_text("100,5\n101,2\n100,7\n")
    with pytest.raises(ValueError, match="one value or two"):
        load_track(tmp_path / "a.txt", hop_s=0.01)


def test_load_track_applies_confidence_threshold(tmp_path):
    crepe_path = write_table(
        tmp_path / "a.csv", "time,frequency,confidence", TIMES, F0_HZ, np.where(TIMES < 0.2, 0.1, 0.9)
    )
    with pytest.warns(AllVoicedWarning, match="All frames count as voiced"):
        assert load_track(crepe_path).voiced.all()
    track = load_track(crepe_path, threshold=0.5)
    np.testing.assert_array_equal(track.voiced, TIMES >= 0.2)
    np.testing.assert_allclose(track.f0_filled, F0_HZ)
    with pytest.raises(ValueError, match="threshold=0.5.*confidence"):
        load_track(write_table(tmp_path / "b.csv", "", TIMES, F0_HZ), threshold=0.5)


def test_corrupt_table_gives_valid_track_or_error_with_path(tmp_path):
    rng = np.random.default_rng(0)
    rejected_count = 0
    for text in list(TABLES.values()) * 20:
        characters = list(text)
        for index in rng.integers(len(characters), size=3):
            characters[index] = rng.choice(["", "\n", ",", ";", " ", '"', "#", "e9", "-", "."])
        (tmp_path / "a.csv").write_text("".join(characters))
        try:
            track = load_track(tmp_path / "a.csv", hop_s=rng.choice([None, 0.01]), f0_column=rng.choice([None, 1, 2]))
            assert (np.diff(track.times) > 0).all()
        except ValueError as error:
            assert str(error).startswith(f"{tmp_path / 'a.csv'}: ")
            rejected_count += 1
    assert 0 < rejected_count < 20 * len(TABLES)
