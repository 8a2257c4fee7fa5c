import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml

from eggpro.research.corpora.voices import synthesise_corpus

ROOT = Path(__file__).parents[3]
COPIED_PATHS = ["lib", "notebooks", "scripts", "dvc.yaml", "Makefile", "results/sample/metrics.json"]
COPIED_PATHS += [".dvc/plots", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"]
COPIED_PATHS += ["results/sample/baselines/dcnn.safetensors"]  # for the teaching half of a notebook


@pytest.fixture(scope="module")
def tiny_project(tmp_path_factory):
    """A copy of the project whose demo profile is tiny, and trains on a user's own stereo recordings."""
    directory = tmp_path_factory.mktemp("project")
    for name in COPIED_PATHS:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, directory / name)
    for utterance in synthesise_corpus(speakers={"train": 4}, utterances=1):
        path = directory / "own" / utterance.speaker / "take 1.wav"
        path.parent.mkdir(parents=True)
        soundfile.write(path, np.stack([utterance.speech, -utterance.egg], axis=1), 16000)
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    profile = params["profiles"]["demo"]
    for section, changes in yaml.safe_load(Path(__file__).with_name("tiny.yaml").read_text()).items():
        profile[section] |= changes
    profile["codecs"]["settings"] |= {"epochs": 1, "steps_per_epoch": 2}
    params |= {"workers": 1, "profiles": {"demo": profile}}
    (directory / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return directory
