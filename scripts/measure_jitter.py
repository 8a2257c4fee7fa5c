"""Compare the jitter of the closures that are estimated from speech with that of the recorded EGG."""

import re
from pathlib import Path

import click
import numpy as np
import parselmouth
from parselmouth.praat import call

from eggpro.api.egg import reconstruct_egg
from eggpro.audio import SR
from eggpro.egg.cycles import find_cycles
from eggpro.research.corpora.utterances import read_corpus
from eggpro.util.arrays import Floats

PATHOLOGY_THRESHOLD_PERCENT = 1.04  # as quoted by Praat's manual
SUSTAINED_VOWEL_ID = re.compile(r"_[aiu]_")


def compute_local_jitter(closures_s: Floats) -> float:
    """Return Praat's local jitter in percent, with its standard settings."""
    points: parselmouth.Data = call("Create empty PointProcess", "closures", 0, closures_s.max(initial=0) + 1)
    call(points, "Add points", closures_s)
    return 100 * call(points, "Get jitter (local)", 0, 0, 0.0001, 0.02, 1.3)


@click.command()
@click.argument("corpus_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def measure_jitter(corpus_directory: Path) -> None:
    """Measure jitter on the validation speakers' vowels in CORPUS_DIRECTORY, e.g. work/sample/recordings/svd."""
    utterances = read_corpus(corpus_directory, ["validation"])
    vowels = [u for u in utterances if u.egg is not None and SUSTAINED_VOWEL_ID.search(u.id)]
    if not vowels:
        raise click.ClickException(
            f"{corpus_directory} has no validation utterance with an EGG whose ID matches {SUSTAINED_VOWEL_ID.pattern}."
        )
    estimates = np.array([compute_local_jitter(reconstruct_egg(u.speech, sr=SR).closures) for u in vowels])
    references = np.array([compute_local_jitter(find_cycles(u.get_egg_target(), SR).closures) for u in vowels])
    for source, jitters in (("speech", estimates), ("the EGG", references)):
        count = np.count_nonzero(jitters > PATHOLOGY_THRESHOLD_PERCENT)
        click.echo(
            f"From {source}: median {np.median(jitters):.2f}%; "
            f"{count} of {len(vowels)} over {PATHOLOGY_THRESHOLD_PERCENT}%"
        )
    errors = np.abs(estimates - references)
    click.echo(f"Absolute error: median {np.median(errors):.2f} points, largest {errors.max():.2f}")


if __name__ == "__main__":
    measure_jitter()
