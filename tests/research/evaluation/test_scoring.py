"""Test scoring, tuning and timing."""

import multiprocessing
import os
from functools import partial

import numpy as np
import pandas as pd
import pytest

from eggpro import PitchTrack, track_pitch
from eggpro.pitch.registry import METHODS
from eggpro.research.corpora.voices import synthesise_corpus
from eggpro.research.evaluation.scoring import Scorer, count_pitch_errors
from eggpro.research.evaluation.timing import measure_cpu_seconds
from eggpro.research.evaluation.tuning import expand_grid, iter_tracker_candidates, run_tracker, tune_settings


@pytest.fixture(scope="module")
def utterances():
    return list(synthesise_corpus(speakers={"test": 4}, utterances=1, seconds=0.5))


def test_scorer_resumes_unless_job_or_file_changed(utterances, tmp_path):
    calls, scorer, path = [], Scorer(tmp_path / "cache", workers=1), tmp_path / "weights"
    path.write_text("old")

    def fail_on_third_call(utterance, path):
        calls.append(utterance.id)
        return [{"value": 1 / (len(calls) - 3)}]

    def get_constant(utterance, path):
        return [{"value": 7}]

    with pytest.raises(ZeroDivisionError):
        scorer.run(fail_on_third_call, utterances, path=path)
    assert scorer.run(fail_on_third_call, utterances, path=path)["value"].tolist() == [-0.5, -1, 1, 0.5]
    path.write_text("new")
    assert scorer.run(fail_on_third_call, utterances, path=path)["value"].min() == pytest.approx(1 / 6)
    get_constant.__name__ = fail_on_third_call.__name__  # as after an edit to a notebook's cell
    assert scorer.run(get_constant, utterances, path=path)["value"].tolist() == [7] * 4


def test_scorer_reruns_only_system_whose_checkpoint_changed(utterances, tmp_path):
    calls, scorer, path = [], Scorer(tmp_path / "cache", workers=1), tmp_path / "tracker.onnx"
    trackers = {"network": partial(METHODS["neural"], checkpoint=path), "baseline": METHODS["shr"]}

    def record_call(utterance, name, system):
        calls.append(name)
        return [{"system": name}]

    for content in ("old", "old", "new"):
        path.write_text(content)
        for name, tracker in trackers.items():
            scorer.run(record_call, utterances[:1], name=name, system=partial(run_tracker, tracker, threshold=0.5))
    assert calls == ["network", "baseline", "network"]


def test_scorer_with_one_worker_starts_no_process(utterances, tmp_path):
    def get_process_id(utterance):
        return [{"pid": os.getpid()}]

    children = set(multiprocessing.active_children())
    assert set(Scorer(tmp_path, workers=1).run(get_process_id, utterances)["pid"]) == {os.getpid()}
    assert set(multiprocessing.active_children()) <= children


@pytest.mark.slow
def test_scorer_gives_same_scores_on_dask_cluster(utterances, tmp_path):
    import torch
    from distributed import LocalCluster

    def score_utterance(utterance, network):
        track = track_pitch(utterance.speech, sr=16000, method="pro-shr")
        return count_pitch_errors(utterance, {"PRO + SHR": track}, weight=network.weight.item())

    network = torch.nn.Linear(1, 1)
    expected = Scorer(tmp_path / "local", workers=1).run(score_utterance, utterances, network=network)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        scorer = Scorer(tmp_path / "cluster", scheduler=cluster.scheduler_address)
        pd.testing.assert_frame_equal(scorer.run(score_utterance, utterances, network=network), expected)
        assert cluster.scheduler.n_tasks >= 4


def test_tune_settings_selects_first_choice_within_tolerance(utterances, tmp_path):
    def track_scaled_reference(recording, times, *, fmin, fmax, factor):
        reference = utterances[0].reference
        return PitchTrack(times, factor * reference.f0_filled, times >= 0, np.where(reference.voiced, 0.62, 0.57))

    common = Scorer(tmp_path, workers=1), iter_tracker_candidates, utterances[:1]
    search = {"tracker": track_scaled_reference, "options": expand_grid(factor=[0.5, 1, 2])}
    assert tune_settings(*common, lambda scores: scores.vde + scores.gpe, **search) == {"factor": 1, "threshold": 0.6}
    assert tune_settings(*common, lambda scores: scores.vde, tolerance=1, **search) == {
        "factor": 0.5,
        "threshold": None,
    }


def test_measure_cpu_seconds_limits_threads_temporarily(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    limits = []
    assert measure_cpu_seconds(lambda: limits.append(os.environ["OMP_NUM_THREADS"]), repeats=2) >= 0
    assert limits == ["1", "1"] and os.environ["OMP_NUM_THREADS"] == "3"
