"""The installed wheel, and the examples in the README."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
import soundfile
from media import encode_media

ROOT = Path(__file__).parents[1]


def extract_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def example_files(tmp_path, monkeypatch, synthetic_utterance):
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    for path in ("speech.wav", "recordings/a.wav"):
        soundfile.write(path, synthetic_utterance[0], 16000)
    soundfile.write("egg.wav", synthetic_utterance[1], 16000)
    np.savetxt("reference.csv", synthetic_utterance[2], delimiter=",")


@pytest.fixture(scope="module")
def wheel_scripts(tmp_path_factory):
    """The scripts directory of a new environment with the wheel and the newest dependencies that it allows."""
    directory = tmp_path_factory.mktemp("install")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", directory, ROOT], check=True)
    venv.create(directory / "venv", with_pip=True)
    scripts = directory / "venv/bin"
    subprocess.run([scripts / "pip", "install", "--no-compile", *directory.glob("*.whl")], check=True)
    assert not {"torch", "dvc", "jupyterlab"} & {path.name for path in directory.glob("venv/lib/*/site-packages/*")}
    return scripts


def run_installed(scripts, command):
    environment = os.environ | {"PYTHONWARNINGS": "default", "PYTHONPATH": ""}
    return subprocess.run(f"{scripts}/{command}", shell=True, env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("pyav", ["av", "av==18.1.1"], ids=["newest", "oldest_pyav"])
def test_wheel_runs_every_command_without_warnings(wheel_scripts, example_files, pyav):
    subprocess.run([wheel_scripts / "pip", "install", "--no-compile", "--upgrade", pyav], check=True)
    encode_media(Path("recordings/phone.m4a"), "aac")
    encode_media(Path("recordings/camera.avi"), "libmp3lame", video_codec="mpeg4")
    tagged = encode_media(Path("recordings/latin1.wav"), "pcm_s16le")
    assert b"Lavf" in tagged.read_bytes()
    tagged.write_bytes(tagged.read_bytes().replace(b"Lavf", b"caf\xe9"))
    commands = [
        line
        for block in extract_code_blocks("README.md", "sh")
        for line in block.splitlines()
        if line.startswith("eggpro ")
    ]
    assert {command.split()[1] for command in commands} == {"pitch", "egg", "cycles", "score"}
    for command in [*commands, "eggpro pitch speech.wav -m eggcodec", "eggpro pitch speech.wav -m pro-shr"]:
        result = run_installed(wheel_scripts, command)
        assert result.returncode == 0 and "warning" not in result.stderr.lower(), (command, result.stderr)
    assert Path("speech.csv").read_text().startswith("time_s,f0_hz")
    assert soundfile.info("speech.egg.wav").frames == 32000
    assert {path.stem for path in Path("tracks").glob("*.PitchTier")} == {"a", "phone", "camera", "latin1"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "extra"),
    [(f"egg speech.wav -m eggcodec --checkpoint {ROOT}/tests/format_1/codec.safetensors", "torch"), ("bench", "peers")],
)
def test_wheel_names_the_missing_extra(wheel_scripts, example_files, command, extra):
    result = run_installed(wheel_scripts, f"eggpro {command}")
    assert result.returncode == 1 and extra in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_documented_python_examples_run(page, example_files):
    names = {}
    for block in extract_code_blocks(page, "python"):
        exec(block, names)
    assert names["track"].voiced.any()


def test_links_in_the_docs_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
