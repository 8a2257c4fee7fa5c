"""Measure the accuracy and the CPU load of `PitchStream` at several delays."""

from functools import partial

import click
import numpy as np

from eggpro.api.pitch import track_pitch
from eggpro.api.stream import PitchStream
from eggpro.audio import SR
from eggpro.metrics import count_errors, pool_scores
from eggpro.research.corpora.utterances import load_split
from eggpro.research.evaluation.conditions import Degradations
from eggpro.research.evaluation.timing import measure_cpu_seconds
from eggpro.research.pipeline.profile import open_profile
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, make_batch_slices

DELAYS_S = (0.02, 0.04, 0.1, 0.2, 0.5)
CHUNK_SIZES = (16, 16_000)  # samples
SCORED_DURATION_S = 3  # of each utterance
TIMED_DURATION_S = 6


def stream_pitch(speech: Floats, delay_s: float, chunk_size: int = SR) -> PitchTrack:
    """Track 16 kHz `speech`, pushing `chunk_size` samples at a time."""
    stream = PitchStream(SR, delay_s=delay_s)
    tracks = [stream.push(speech[chunk]) for chunk in make_batch_slices(len(speech), chunk_size)]
    return PitchTrack.join([*tracks, stream.flush()])


@click.command()
@click.argument("profile_name", metavar="PROFILE", default="sample")
def measure_stream_delay(profile_name: str) -> None:
    """Compare streams with whole files on PROFILE's validation speakers, in the eight conditions.

    Run `dvc repro prepare prepare_noise` first.
    """
    profile = open_profile(profile_name)
    validation = load_split(profile.data_directory, profile.shipped.validation, "validation")
    degraded = Degradations.load(profile.noise_directory, "validation", validation).apply_round_robin(validation)
    excerpts = [(u.reference.between(0, SCORED_DURATION_S), u.speech[: SCORED_DURATION_S * SR]) for u in degraded]
    scores = pool_scores([count_errors(reference, track_pitch(speech, sr=SR)) for reference, speech in excerpts])
    click.echo(
        f"Whole files: F1 {100 * scores.f1:.1f} on the first {SCORED_DURATION_S} s of {len(degraded)} utterances"
    )
    timed_speech = np.resize(validation[0].speech, TIMED_DURATION_S * SR)
    for delay_s in DELAYS_S:
        scores = pool_scores([count_errors(reference, stream_pitch(speech, delay_s)) for reference, speech in excerpts])
        loads = []
        for chunk_size in CHUNK_SIZES:
            cpu_seconds = measure_cpu_seconds(partial(stream_pitch, timed_speech, delay_s, chunk_size), 2)
            loads.append(f"{cpu_seconds / TIMED_DURATION_S:.1%} in chunks of {chunk_size}")
        click.echo(f"Delay {delay_s} s: F1 {100 * scores.f1:.1f}; of one core, {', '.join(loads)}")


if __name__ == "__main__":
    measure_stream_delay()
