"""Score systems on many utterances in parallel, with a cache from which an interrupted run resumes."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from eggpro.metrics import compute_ppmcc, count_errors
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.pipeline.cache import compute_fingerprint
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats
from eggpro.util.files import write_text

Row = dict[str, Any]
Job = Callable[..., Iterable[Row]]
ID_DTYPES = {"speaker": str, "utterance": str}  # an ID such as 007 is not a number


@dataclass(frozen=True)
class Scorer:
    """Run a scoring function on each utterance, and collect the rows in one table.

    Parameters
    ----------
    cache_directory : Path
        Holds the rows of each finished utterance until `finish` is called.
    workers : int
        The number of local processes; -1 is one per core. With 1, jobs run in the calling process.
    scheduler : str, optional
        The address of a Dask scheduler, whose cluster replaces the local processes.
    """

    cache_directory: Path
    workers: int = -1
    scheduler: str | None = None

    def run(self, job: Job, utterances: list[Utterance], **arguments: Any) -> pd.DataFrame:
        """Call `job(utterance, **arguments)` for each utterance whose rows are not cached.

        Parameters
        ----------
        job : callable
            Returns or yields the rows of one utterance, as dicts. The cache key covers its source and `arguments`,
            so it must not read global variables of a notebook.
        utterances : list of Utterance
        **arguments
            Sent to a worker with every utterance, so pass a large network as its path.

        Returns
        -------
        DataFrame
            All rows in the order of `utterances`, with the leading columns `corpus`, `speaker` and `utterance`.
        """
        directory = self.cache_directory / compute_fingerprint(job, arguments, utterances)
        paths = {utterance: directory / f"{index}.csv" for index, utterance in enumerate(utterances)}
        pending = [utterance for utterance, path in paths.items() if not path.exists()]
        with ExitStack() as stack:
            if self.scheduler is not None:
                from distributed import Client

                stack.enter_context(Client(self.scheduler))
                stack.enter_context(parallel_config("dask"))
            parallel = Parallel(-1 if self.scheduler else self.workers, return_as="generator", batch_size=1)
            tables = parallel(delayed(_run_job)(job, utterance, arguments) for utterance in pending)
            progress = tqdm(tables, job.__name__, len(paths), initial=len(paths) - len(pending), mininterval=5)
            for table, utterance in zip(progress, pending):
                write_text(paths[utterance], table)
        return pd.concat([pd.read_csv(path, dtype=ID_DTYPES) for path in paths.values()], ignore_index=True)

    def finish(self) -> None:
        """Delete the cache. Call this after the results are saved."""
        shutil.rmtree(self.cache_directory, ignore_errors=True)


def count_pitch_errors(utterance: Utterance, tracks: Mapping[str, PitchTrack], **columns: Any) -> list[Row]:
    """Count the pitch errors of several systems against the reference of one utterance.

    Parameters
    ----------
    utterance : Utterance
    tracks : mapping
        The estimate of each system, by name.
    **columns
        Constant columns, such as the condition.

    Returns
    -------
    list of dict
        One row per system: `columns`, `system` and the counts of `eggpro.metrics.count_errors`.
    """
    reference = utterance.reference
    return [columns | {"system": name} | count_errors(reference, track) for name, track in tracks.items()]


def compute_correlations(utterance: Utterance, egg: Floats) -> dict[str, float]:
    """Correlate a reconstructed `egg`, shape (n_samples,), with the recorded EGG of `utterance`.

    Returns
    -------
    dict
        Pearson's correlation (PPMCC) with the high-passed and aligned EGG (`ppmcc`), with the EGG before the corpus's
        delay is removed (`ppmcc_with_lag`), and with the unfiltered EGG (`ppmcc_unfiltered`).
    """
    return {
        "ppmcc": compute_ppmcc(utterance.get_egg_target(), egg),
        "ppmcc_with_lag": compute_ppmcc(utterance.get_egg_target(aligned=False), egg),
        "ppmcc_unfiltered": compute_ppmcc(utterance.get_egg_target(filtered=False), egg),
    }


def save_scores(table: pd.DataFrame, path: Path) -> None:
    """Write `table` as CSV with six significant digits. A `.gz` file has no timestamp, so it is reproducible."""
    compression: Any = {"method": "gzip", "mtime": 0} if path.suffix == ".gz" else None
    table.to_csv(path, index=False, float_format="%.6g", compression=compression)


def _run_job(job: Job, utterance: Utterance, arguments: dict[str, Any]) -> str:
    """Return the rows of `job` for one utterance as CSV text."""
    identifiers = {"corpus": utterance.corpus, "speaker": utterance.speaker, "utterance": utterance.id}
    return pd.DataFrame(identifiers | row for row in job(utterance, **arguments)).to_csv(index=False)
