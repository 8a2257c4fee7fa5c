"""Test the readers and the labelling, through `prepare_corpora`."""

import hashlib
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

import eggpro
from eggpro.metrics import compute_ppmcc
from eggpro.research.corpora import readers
from eggpro.research.corpora.fetch import fetch_corpora
from eggpro.research.corpora.prepare import prepare_corpora
from eggpro.research.corpora.utterances import Utterance, load_split
from eggpro.research.pipeline.settings import DataSettings


def make_parent(path):
    """Create the parent directory of `path`, and return `path`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def prepare_one_corpus(root, workers=1, **options):
    """Prepare the corpus "mine" in `root/data`, and return its manifest."""
    return prepare_corpora(DataSettings(corpora={"mine": options}, noise={}, root=root), root / "data", workers)


def serve_archive(server, reader, archive_format):
    """Serve the directory that is named after `reader` as an archive, and return its entry of `data.corpora`."""
    archive = Path(shutil.make_archive(f"site/{reader}", archive_format, reader))
    server.files[archive.name] = archive.read_bytes()
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    return {"reader": reader, "url": f"{server.url}/{archive.name}", "checksum": f"sha256:{digest}"}


def test_prepare_corpora_reads_downloaded_archives(server, synthetic_utterance):
    speech, egg, labels = synthetic_utterance
    for sex, speaker in (("FEMALE", "F01"), ("MALE", "M01")):
        root = f"ptdb/SPEECH DATA/{sex}"
        for kind, samples in (("mic", speech), ("lar", -egg)):
            path = make_parent(f"{root}/{kind.upper()}/{speaker}/{kind}_{speaker}_sa1.wav")
            soundfile.write(path, soxr.resample(samples, 16000, 48000), 48000)
        np.savetxt(make_parent(f"{root}/REF/{speaker}/ref_{speaker}_sa1.f0"), np.tile(labels[2:-2, 1:], 4))
    for kind, samples in (("sig", speech), ("lar", egg)):
        (soxr.resample(samples, 16000, 20000) * 32767).astype(">i2").tofile(make_parent(f"fda/rl/rl001.{kind}"))
    Path("fda/rl/rl001.fx").write_text("a header, 1 = 2\n\f\n100 100\n160 130\n=\n290 200\n310 200\n=\n")
    for sentence in ("sa1", "sx6"):
        soundfile.write(make_parent(f"timit/timit/dr1-fvmh0/{sentence}.wav"), speech, 16000, format="NIST")
    corpora = {
        "ptdb": serve_archive(server, "ptdb", "zip") | {"validation": ["M01"]},
        "fda": serve_archive(server, "fda", "gztar"),
        "timit": serve_archive(server, "timit", "zip"),
    }
    server.faults["ptdb.zip"] = ["drop"]

    prepare_corpora(fetch_corpora(DataSettings(corpora=corpora, noise={}), Path("recordings")), "data", workers=1)

    (ptdb,) = load_split("data", ["ptdb"], "train")
    fda, timit = load_split("data", ["fda", "timit"], "test")
    assert (ptdb.id, ptdb.sex, ptdb.labels[0, 0], ptdb.label_origin) == ("F01_sa1", "f", 0.022, "corpus")
    assert compute_ppmcc(ptdb.egg, egg) > 0.99 and compute_ppmcc(fda.speech, speech) > 0.99
    assert fda.lead_s == pytest.approx(0.0006, abs=0.0003)
    np.testing.assert_allclose(fda.reference.at([0.06, 0.12, 0.24, 0.3]).f0, [np.nan, 110, np.nan, 200])
    assert (timit.id, timit.label_origin) == ("fvmh0_sx6", "model-labelled")
    assert eggpro.score(timit.reference, tuple(labels.T)).gpe_both < 0.01
    wrong_checksum = DataSettings(corpora={"fda": corpora["fda"] | {"checksum": "sha256:00"}}, noise={})
    with pytest.raises(OSError, match="fda.tar.gz: .*sha256:00"):
        fetch_corpora(wrong_checksum, Path("recordings"))


def test_read_ptdb_matches_original_files(recordings, tmp_path):
    for kind, suffix in (("mic", "wav"), ("lar", "wav"), ("ref", "f0")):
        name = f"{kind}_F01_sa1.{suffix}"
        shutil.copy(recordings / "originals" / name, make_parent(tmp_path / f"ptdb/FEMALE/{kind.upper()}/F01/{name}"))
    (actual,) = readers.read_ptdb(path=tmp_path / "ptdb", validation=[])
    (expected,) = load_split(recordings, ["ptdb"], "test")
    segment = slice(287 * 160, 687 * 160)  # 2.87 to 6.87 s of 8 s, which contain every voiced frame
    np.testing.assert_allclose(
        [actual.speech, actual.egg], [expected.speech[segment], expected.egg[segment]], atol=1e-4
    )
    voiced_labels = [labels[labels[:, 1] > 0] for labels in (actual.labels + [2.87, 0], expected.labels)]
    np.testing.assert_allclose(*voiced_labels, atol=0.001)
    manifest = prepare_one_corpus(tmp_path, reader="ptdb", path="ptdb", validation=[])
    assert manifest[["label_origin", "has_egg"]].to_numpy().tolist() == [["corpus", 1]]


def test_read_timit_matches_original_file(recordings, tmp_path):
    shutil.copy(recordings / "originals/timit_falk0_sx6.sph", make_parent(tmp_path / "dr3-falk0/sx6.wav"))
    (utterance,) = readers.read_timit(path=tmp_path)
    np.testing.assert_array_equal(utterance.speech, soundfile.read(recordings / "timit/falk0_sx6.flac")[0])


def test_prepare_corpora_labels_recorded_pair(recordings, tmp_path):
    shutil.copy(recordings / "originals/JJWMMA04.wav", make_parent(tmp_path / "pairs/JJW/a.wav"))
    prepare_one_corpus(tmp_path, reader="pairs", path="pairs")
    (utterance,) = load_split(tmp_path / "data", ["mine"], "train")
    track = eggpro.track_pitch(utterance.speech, sr=16000, method="swipe")
    assert eggpro.score(utterance.reference, track).gpe_both < 0.03


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_prepare_corpora_derives_exact_labels_from_inverted_egg(tmp_path, synthetic_utterance, workers):
    speech, egg, labels = synthetic_utterance
    soundfile.write(make_parent(tmp_path / "pairs/anna/1.wav"), np.column_stack([speech, -egg]), 16000)
    prepare_one_corpus(tmp_path, workers, reader="pairs", path="pairs")
    scores = eggpro.score(load_split(tmp_path / "data", ["mine"], "train")[0].reference, tuple(labels.T))
    assert scores.rpa > 0.95 and scores.vde < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reader": "folder", "path": "nowhere"}, "mine: path .*nowhere"),
        ({"reader": "folder", "path": "."}, "manifest.csv"),
        ({"reader": "flac"}, "mine: reader .*'flac'"),
        ({"reader": "pairs", "path": ".", "validaton": []}, "validaton"),
        ({"reader": "pairs", "path": ".", "validation": ["bob"]}, "anna.*'bob'"),
        ({"reader": "pairs", "path": "."}, "1.wav"),
    ],
)
def test_prepare_corpora_rejects_invalid_source_and_writes_nothing(tmp_path, options, message):
    make_parent(tmp_path / "anna/1.wav").write_text("no audio")
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        prepare_one_corpus(tmp_path, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["anna"]


def test_read_ptdb_limits_utterances_per_speaker(tmp_path):
    for speaker, sentence in product(("F01", "F02"), ("sa1", "sa2", "si3")):
        for kind in ("mic", "lar"):
            path = make_parent(tmp_path / f"FEMALE/{kind.upper()}/{speaker}/{kind}_{speaker}_{sentence}.wav")
            soundfile.write(path, np.zeros(480), 48000)
        make_parent(tmp_path / f"FEMALE/REF/{speaker}/ref_{speaker}_{sentence}.f0").write_text("0 0 0 0\n")
    utterances = readers.read_ptdb(path=tmp_path, validation=["F02"], utterances=2)
    assert [utterance.id for utterance in utterances] == ["F01_sa1", "F01_sa2", "F02_sa1", "F02_sa2"]


@pytest.mark.parametrize(
    ("f0_factor", "has_valid_egg", "label_origin"),
    [(1, True, "corpus"), (0.5, True, "EGG closures"), (0, True, "EGG closures"), (0.5, False, "model-labelled")],
)
def test_prepare_corpora_trims_ptdb_and_replaces_corrupt_reference(
    tmp_path, synthetic_utterance, f0_factor, has_valid_egg, label_origin
):
    rng = np.random.default_rng(0)
    speech, egg = (np.pad(x, 48000) + rng.normal(0, 1e-4, len(x) + 96000) for x in synthetic_utterance[:2])
    speech[8000:8040] = 0.9  # a click in the leading silence
    expected = Utterance("", "", "", "", speech, labels=synthetic_utterance[2] + [3, 0])
    for kind, samples in (("mic", speech), ("lar", egg if has_valid_egg else rng.normal(0, 0.1, len(egg)))):
        soundfile.write(make_parent(tmp_path / f"MALE/{kind.upper()}/M01/{kind}_M01_sa1.wav"), samples, 16000)
    reference_hz = f0_factor * np.nan_to_num(expected.sample_labels(0.022 + 0.01 * np.arange(795)))
    np.savetxt(make_parent(tmp_path / "MALE/REF/M01/ref_M01_sa1.f0"), reference_hz)

    prepare_one_corpus(tmp_path, reader="ptdb", path=".", validation=[])

    (actual,) = load_split(tmp_path / "data", ["mine"], "train")
    assert (actual.label_origin, actual.egg is not None) == (label_origin, has_valid_egg)
    assert actual.seconds < 2.5
    start_s = signal.correlate(speech, actual.speech, "valid").argmax() / 16000
    assert eggpro.score(actual.reference, tuple((expected.labels - [start_s, 0]).T)).gpe < 0.05
    assert (actual.labels[:, 1] > 0).sum() > 0.8 * (expected.labels[:, 1] > 0).sum()
