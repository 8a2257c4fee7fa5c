import warnings

import joblib
import pytest
import torch

from eggpro.research.training.devices import count_loader_workers, require_gpu


def test_require_gpu_reports_an_outdated_driver(monkeypatch):
    def warn_of_driver():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old.", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", warn_of_driver)
    with pytest.raises(RuntimeError, match="GPU.*too old.*paper_cpu"):
        require_gpu()


@pytest.mark.parametrize(
    ("device", "core_count", "rank_count", "expected"),
    [("cpu", 16, 1, 0), ("cuda", 16, 1, 15), ("cuda", 16, 4, 3), ("cuda", 2, 4, 1), ("cuda", 200, 1, 16)],
)
def test_count_loader_workers_divides_the_cores_among_the_ranks(monkeypatch, device, core_count, rank_count, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: core_count)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(rank_count))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as torchrun sets it
    assert count_loader_workers(torch.device(device)) == expected
