"""Run `dvc repro` for one profile: `python scripts/reproduce.py [--profile NAME] [STAGE...]`.

DVC takes the list of profiles from `params.yaml` alone, so `run` is replaced there for the duration of the command.
"""

import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import click
import yaml
from compare_tables import report_differences

from eggpro.research.pipeline.profile import PARAMS_PATH, open_profile
from eggpro.util.files import write_text

RUN_ENTRY = re.compile(r"^run:.*\n(?:[ -].*\n)*", re.MULTILINE)  # in flow or in block style


@contextmanager
def select_profile(name: str) -> Iterator[None]:
    """Set `run: [name]` in `params.yaml`. Afterwards restore that entry alone, so that other edits are kept."""
    original = _replace_run_entry(f"run: [{name}]\n")
    try:
        yield
    finally:
        _replace_run_entry(original)


def _replace_run_entry(entry: str) -> str:
    """Write `entry` as the key `run` of `params.yaml`, and return the previous entry."""
    text = PARAMS_PATH.read_text(encoding="utf-8")
    if not (match := RUN_ENTRY.search(text)):
        raise click.ClickException("params.yaml must have a top-level key `run`.")
    write_text(PARAMS_PATH, text[: match.start()] + entry + text[match.end() :])
    return match[0]


@click.command()
@click.option("--profile", "profile_name", help="Run this profile, and not those that `run` in params.yaml lists.")
@click.argument("stages", nargs=-1)
def main(profile_name: str | None, stages: tuple[str, ...]) -> None:
    """Reproduce STAGES, or all stages. For a profile with `checkpoints`, compare its tables with the committed ones."""
    names = [profile_name] if profile_name else yaml.safe_load(PARAMS_PATH.read_text(encoding="utf-8"))["run"]
    try:
        profiles = [open_profile(name) for name in names]
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)  # so that `run` is restored
    with select_profile(profile_name) if profile_name else nullcontext():
        status = subprocess.run(["dvc", "repro", *stages]).returncode
    if status:
        sys.exit(status)
    for profile in profiles:
        if profile.checkpoints and stages:  # otherwise the last stage has printed it
            click.echo(report_differences(profile))


if __name__ == "__main__":
    main()
