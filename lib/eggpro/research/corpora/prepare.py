"""Read each corpus, label it, normalise the polarity of its EGG, and store it in the format of `utterances`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from eggpro.audio import SR
from eggpro.egg.cycles import Cycles, find_cycles
from eggpro.egg.preprocessing import estimate_closing_sign
from eggpro.research.corpora import labels, readers
from eggpro.research.corpora.fetch import call_reader
from eggpro.research.corpora.utterances import EGG_DELAY_S, Utterance, read_corpus, write_utterance
from eggpro.research.corpora.voices import synthesise_corpus
from eggpro.research.pipeline.settings import DataSettings
from eggpro.util.arrays import Floats, find_nearest_indices
from eggpro.util.files import PathLike, write_atomically

CORPUS_READERS: dict[str, Callable[..., Iterator[Utterance]]] = {
    "folder": read_corpus,
    "synthetic": synthesise_corpus,
    "pairs": readers.read_pairs,
    "ptdb": readers.read_ptdb,
    "fda": readers.read_fda,
    "timit": readers.read_timit,
}


def prepare_corpora(settings: DataSettings, output_directory: PathLike, workers: int = -1) -> pd.DataFrame:
    """Write each corpus to `output_directory/<name>`, at 16 kHz and with F0 labels.

    Parameters
    ----------
    settings : DataSettings
        The profile's `data` section, with only local sources, as `fetch_corpora` returns it.
    output_directory : path
        Replaced as a whole. It keeps its old content if any corpus fails.
    workers : int
        The number of processes; -1 is one per core.

    Returns
    -------
    DataFrame
        The rows of all manifests, with the additional column `corpus`.
    """
    corpora = {name: call_reader(name, options, settings, CORPUS_READERS) for name, options in settings.corpora.items()}
    with write_atomically(output_directory) as temporary:
        manifests = {name: _prepare_corpus(corpus, temporary / name, workers) for name, corpus in corpora.items()}
    return pd.concat(manifests, names=["corpus"]).reset_index("corpus")


def _prepare_corpus(utterances: Iterator[Utterance], directory: Path, workers: int) -> pd.DataFrame:
    """Write one corpus, and return its manifest. The EGG-to-microphone delay `lead_s` is pooled over the corpus."""
    jobs = (delayed(_prepare_utterance)(utterance, directory) for utterance in utterances)
    results = list(tqdm(Parallel(workers, return_as="generator")(jobs), directory.name, unit=" files", mininterval=5))
    if not results:
        raise ValueError(f"{directory.name}: expected at least one recording from the reader; got none.")
    manifest = pd.DataFrame([row for row, _ in results])
    if manifest["id"].duplicated().any():
        raise ValueError(f"{directory.name}: each id must be unique; got {manifest['id'].mode()[0]!r} more than once.")
    envelope = np.sum([envelope for _, envelope in results], axis=0)
    manifest["lead_s"] = labels.EXCITATION_LAGS[envelope.argmax()] / SR if envelope.any() else EGG_DELAY_S
    manifest.to_csv(directory / "manifest.csv", index=False)
    return manifest


def _prepare_utterance(utterance: Utterance, directory: Path) -> tuple[dict[str, object], Floats]:
    """Label and write one utterance. Return its row of the manifest and its excitation envelope."""
    cycles = None
    if utterance.egg is not None:
        egg = utterance.egg * estimate_closing_sign(utterance.egg, SR)
        utterance, cycles = replace(utterance, egg=egg), find_cycles(egg, SR)
    if utterance.labels is None or utterance.label_origin == labels.UNVERIFIED:
        utterance = _label_utterance(utterance, cycles)
    closures = np.zeros(0) if cycles is None or utterance.egg is None else cycles.closures
    return write_utterance(directory, utterance), labels.compute_excitation_envelope(utterance.speech, closures)


def _label_utterance(utterance: Utterance, cycles: Cycles | None) -> Utterance:
    """Label `utterance` from its unverified reference, else from its EGG's `cycles`, else by the tracker ensemble.

    Frames that the ensemble contradicts become unknown. A corrupt reference is discarded, and so is the EGG that it
    was computed from if the cycles conflict with the ensemble too.
    """
    ensemble_labels = labels.compute_ensemble_labels(utterance.recording)
    times, ensemble_hz = ensemble_labels.T
    reference = utterance.labels
    if reference is not None:
        aligned_hz = ensemble_hz[find_nearest_indices(times, reference[:, 0])]
        if not labels.is_corrupt(reference, aligned_hz):
            return replace(utterance, labels=labels.mask_conflicts(reference, aligned_hz), label_origin="corpus")
    if cycles is not None:
        egg_labels = labels.compute_cycle_labels(cycles.starts, cycles.ends, utterance.seconds)
        if reference is None or not labels.is_corrupt(egg_labels, ensemble_hz):
            return replace(
                utterance, labels=labels.mask_conflicts(egg_labels, ensemble_hz), label_origin="EGG closures"
            )
    return replace(utterance, egg=None, labels=ensemble_labels, label_origin="model-labelled")
