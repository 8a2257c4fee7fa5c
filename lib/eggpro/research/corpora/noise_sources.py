"""Prepare a profile's noises and room impulse responses (RIRs): download, synthesise or simulate them."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np

from eggpro.audio import SR
from eggpro.research.corpora.download import download_files
from eggpro.research.corpora.fetch import call_reader, fetch_corpora
from eggpro.research.corpora.near_field import simulate_near_field_rooms
from eggpro.research.corpora.noise import NEAR_FIELD, RECORDED, Noise, derive_seed, read_noises, write_noises
from eggpro.research.corpora.sounds import mix_babble, synthesise_noises, synthesise_speech_shaped_noise
from eggpro.research.corpora.source_tables import Entry, build_audio, build_noise, read_entries, read_table
from eggpro.research.corpora.utterances import read_corpus
from eggpro.research.pipeline.settings import DataSettings
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike, write_atomically


def prepare_noise(settings: DataSettings, output_directory: PathLike, mirror: str | None = None) -> None:
    """Write the noises and recorded RIRs of `settings.noise`, and the simulated near-field RIRs.

    Parameters
    ----------
    settings : DataSettings
        The profile's `data` section.
    output_directory : path
        Replaced as a whole. It keeps its old content after a failure.
    mirror : str, optional
        A URL that replaces the scheme and host of every download.
    """
    readers: dict[str, Callable[..., Iterator[Noise]]] = {
        "folder": read_noises,
        "synthetic": synthesise_noises,
        "public": lambda: _fetch_public_noises(settings, mirror),
    }
    noises = (
        noise for noise in call_reader("noise", settings.noise, settings, readers) if noise.room_kind != NEAR_FIELD
    )
    training_room_count = settings.training_room_count if "train" in settings.splits else 0
    with write_atomically(output_directory) as temporary:
        write_noises(temporary, chain(noises, simulate_near_field_rooms(training_room_count)))


def _fetch_public_noises(settings: DataSettings, mirror: str | None) -> Iterator[Noise]:
    """Yield the entries of `sources/noise.csv`. Recorded ones come from a local copy if `settings.root` has one."""
    entries = list(read_entries("noise", settings.splits))
    credits = read_table("noise_credits").set_index("id")
    local_copy = settings.find_local_copy("noise")
    if local_copy:
        local_samples = {noise.name: noise.samples for noise in read_noises(local_copy)}
        if missing := [entry.id for entry in entries if entry.files and entry.id not in local_samples]:
            raise ValueError(f"{local_copy} lacks these entries of sources/noise.csv: {', '.join(missing)}.")
    else:
        download_files([file for entry in entries for file in entry.files], mirror)
    fetch_speech = cache(partial(_fetch_speech, settings, mirror))
    for entry in entries:
        is_room = entry.has_role("rir")
        if not entry.files:
            samples = _synthesise_from_speech(entry, fetch_speech)
        elif local_copy:
            samples = local_samples[entry.id]
        else:
            samples = build_audio(entry.sources[0], SR)[:, 0] if is_room else build_noise(entry.sources)
        licence, credit = credits.loc[entry.id, ["licence", "credit"]]
        yield Noise(entry.id, entry.split, samples, licence, credit, RECORDED if is_room else None)


def _fetch_speech(settings: DataSettings, mirror: str | None, corpus: str, split: str) -> list[Floats]:
    """Return the speech of each utterance in one split of a public corpus, with unit variance."""
    settings = settings.model_copy(update={"corpora": {corpus: {"reader": "public"}}, "splits": [split]})
    with tempfile.TemporaryDirectory() as directory:
        path = fetch_corpora(settings, Path(directory), mirror).corpora[corpus]["path"]
        return [utterance.speech / utterance.speech.std() for utterance in read_corpus(path, [split])]


def _synthesise_from_speech(entry: Entry, fetch_speech: Callable[[str, str], list[Floats]]) -> Floats:
    """Synthesise babble or speech-shaped noise from `fetch_speech(corpus, split)`, seeded by `entry.id`."""
    transform = entry.sources[0].transform
    clips = fetch_speech(transform["corpus"], transform["split"])
    length, rng = round(float(transform["duration_s"]) * SR), np.random.default_rng(derive_seed(entry.id))
    if entry.has_role("babble"):
        return mix_babble(clips, int(transform["talker_count"]), length, rng)
    return synthesise_speech_shaped_noise(np.concatenate(clips), length, rng)
