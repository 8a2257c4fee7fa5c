"""Test the download and preparation of corpora, noises and rooms from the tables in `sources/`."""

import io
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import soundfile
import yaml
from loopback import write_source_tables
from scipy import signal

from eggpro.research import SPLITS
from eggpro.research.corpora import near_field
from eggpro.research.corpora.fetch import fetch_corpora
from eggpro.research.corpora.noise import NEAR_FIELD, RECORDED, read_noises
from eggpro.research.corpora.noise_sources import prepare_noise
from eggpro.research.corpora.prepare import prepare_corpora
from eggpro.research.corpora.sounds import synthesise_coloured_noise
from eggpro.research.corpora.source_tables import HOST, read_entries, read_table
from eggpro.research.corpora.utterances import load_split
from eggpro.research.pipeline.settings import DataSettings

ROOT = Path(__file__).parents[3]
PROFILES = yaml.safe_load((ROOT / "params.yaml").read_text())["profiles"]
PUBLIC = {"reader": "public"}


def encode_wav(samples, sr=16000):
    content = io.BytesIO()
    soundfile.write(content, samples, sr, "DOUBLE", format="WAV")
    return content.getvalue()


def make_sine(frequency_hz, sr, duration_s=1):
    return 0.5 * np.sin(2 * np.pi * frequency_hz * np.arange(round(duration_s * sr)) / sr)


def prepare_public_corpus(server, **settings):
    settings = DataSettings(corpora={"voices": PUBLIC}, noise=PUBLIC, **settings)
    return prepare_corpora(fetch_corpora(settings, Path("recordings"), server.url), "data", workers=1)


@pytest.fixture
def public_corpus(server):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("inner/b.wav", encode_wav(make_sine(150, 48000), 48000))
    test, train = ({"speaker": "007", "sex": "f", "split": split} for split in ("test", "train"))
    raw = np.round(32768 * make_sine(200, 20000)).astype("<i2").tobytes()
    periods = b"SAM : 100\nLBD : \n0 \n100 \n-1 \n80 \nELF:\n"
    pev_transform = "format=pev;rate_hz=20000;step_s=0.01;offset_s=0.002"
    rows = [
        server.add_source("a ü#.pes", raw, id="01", role="speech", transform="format=s16le;rate_hz=20000", **test),
        server.add_source("a.pev", periods, id="01", role="f0_reference", transform=pev_transform, **test),
        server.add_source(
            "b.zip", archive.getvalue(), id="02", role="speech", transform="member=inner/b.wav;gain=0.5", **train
        ),
    ]
    write_source_tables(Path("sources"), voices=rows)


def test_fetch_corpora_downloads_and_transforms_public_corpus(server, public_corpus):
    prepare_public_corpus(server)
    (first,), (second,) = load_split("data", ["voices"], "test"), load_split("data", ["voices"], "train")
    assert (first.id, first.speaker) == ("01", "007")
    assert (first.label_origin, second.label_origin) == ("corpus", "model-labelled")
    np.testing.assert_allclose(first.speech[500:-500], make_sine(200, 16000)[500:-500], atol=1e-4)
    np.testing.assert_allclose(second.speech[500:-500], make_sine(150, 16000)[500:-500] / 2, atol=1e-4)
    np.testing.assert_allclose(first.labels, [[0.002, 0], [0.012, 200], [0.022, np.nan], [0.032, 250]])


def test_fetch_corpora_downloads_only_selected_splits(server, public_corpus):
    assert prepare_public_corpus(server, splits=["test"])["id"].tolist() == ["01"]
    assert len(server.requests) == 2


def test_fetch_corpora_prefers_local_copy(server, public_corpus):
    prepare_public_corpus(server)
    expected = {path: path.read_bytes() for path in Path("data/voices").iterdir()}
    Path("recordings").rename("copy")
    Path("downloads").rename("unused")
    server.requests.clear()
    prepare_public_corpus(server, root="copy")
    assert not server.requests and {path: path.read_bytes() for path in expected} == expected
    with pytest.raises(FileNotFoundError, match="data.root .*kopy"):
        prepare_public_corpus(server, root="kopy")


def test_prepare_noise_builds_noises_and_rooms_reproducibly(server, monkeypatch):
    monkeypatch.setattr(near_field, "ROOM_COUNT", 1)
    rng = np.random.default_rng(0)
    talkers = [
        server.add_source(f"{name}.wav", encode_wav(0.1 * synthesise_coloured_noise(16000, 500, 1, rng)), id=name)
        | {"speaker": name, "sex": "", "split": "validation", "role": "speech"}
        for name in "abc"
    ]
    stereo = np.outer(make_sine(100, 16000), [1, 0]) + 0.2
    impulse = signal.unit_impulse(4000, 100) - signal.unit_impulse(4000, 300) / 2
    hum = {"id": "hum", "split": "test", "role": "noise"}
    synthetic = "corpus=talkers;split=validation;duration_s=4"
    noises = [
        server.add_source("1.wav", encode_wav(stereo), transform="channel=mean;start_s=0.25;max_duration_s=0.5", **hum),
        server.add_source("2.wav", encode_wav(make_sine(300, 16000)), transform="crossfade_s=0.1", **hum),
        server.add_source(
            "3.wav", encode_wav(impulse), id="hall", split="test", role="rir", transform="start_s=-0.001"
        ),
        {"id": "ssn", "split": "test", "role": "speech_shaped", "transform": synthetic},
        {"id": "crowd", "split": "validation", "role": "babble", "transform": f"{synthetic};talker_count=2"},
    ]
    credits = [{"id": name, "licence": "CC0", "credit": ""} for name in ("hum", "hall", "ssn", "crowd")]
    write_source_tables(Path("sources"), talkers=talkers, noise=noises, noise_credits=credits)
    for name, root in (("noise", None), ("again", None), ("from_copy", ".")):
        prepare_noise(DataSettings(corpora={}, noise=PUBLIC, root=root, training_room_count=0), name, server.url)
    result = {noise.name: noise for noise in read_noises("noise")}
    for other in (*read_noises("again"), *read_noises("from_copy")):
        np.testing.assert_allclose(other.samples, result[other.name].samples, atol=1e-6)

    concatenated = result["hum"].samples
    assert len(concatenated) == 1.4 * 16000
    assert np.ptp(concatenated[:6400]) / np.ptp(concatenated[8000:]) == pytest.approx(0.5, abs=0.01)
    assert abs(concatenated[:6400].mean()) < 0.01
    assert (result["hall"].room_kind, result["hall"].samples.argmax()) == (RECORDED, 116)
    assert {noise.split for noise in result.values() if noise.room_kind == NEAR_FIELD} == {"validation", "test"}
    for name in ("ssn", "crowd"):
        frequency_hz, power = signal.welch(result[name].samples, 16000, nperseg=64)
        assert 10 * np.log10(power[2] / power[16]) == pytest.approx(10 * np.log10(65 / 2), abs=1.5)


def list_files(profile):
    data = DataSettings(**profile["data"])
    entries = [entry for name in [*data.corpora, "noise"] for entry in read_entries(name, data.splits)]
    return {file for entry in entries for file in entry.files}


def test_source_tables_pin_every_file(monkeypatch):
    monkeypatch.chdir(ROOT)
    files = list_files(PROFILES["sample"])
    for file in files:
        assert re.match(f"{HOST}/[^/]+/[^/]+/[0-9a-f]{{40}}/", file.url)
        assert re.fullmatch(r"sha256:\w{64}", file.checksum)
    assert sum(file.size_bytes for file in list_files(PROFILES["pretrained"])) < 255e6
    assert set(read_table("noise")["id"]) == set(read_table("noise_credits")["id"])


def test_source_tables_match_shared_manifests(monkeypatch, recordings):
    monkeypatch.chdir(ROOT)
    shared = pd.read_csv(recordings / "sources.csv", dtype=str)
    expected = {
        (f"{HOST}/{row.repository}/{row.commit}/{quote(row.path)}", f"sha256:{row.sha256}")
        for row in shared.itertuples()
    }
    assert {(file.url, file.checksum) for file in list_files(PROFILES["sample"])} == expected
    for name in PROFILES["sample"]["data"]["corpora"]:
        manifest = pd.read_csv(recordings / name / "manifest.csv", dtype=str)[["id", "speaker", "sex", "split"]]
        actual = [[entry.id, entry.speaker, entry.sex, entry.split] for entry in read_entries(name, SPLITS)]
        assert actual == manifest.to_numpy().tolist()


def test_params_pin_every_archive_by_checksum_and_commit():
    for profile in PROFILES.values():
        for corpus in profile["data"]["corpora"].values():
            assert "url" not in corpus or re.fullmatch("(md5|sha256):[0-9a-f]{32,64}", corpus["checksum"])
            assert "github" not in corpus.get("url", "") or re.search("/[0-9a-f]{40}/", corpus["url"])
