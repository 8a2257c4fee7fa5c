"""Replace the packaged networks with those that a profile has published. No stage does this."""

import json
import shutil
from pathlib import Path

import click

from eggpro.neural.runtime import WEIGHTS_DIRECTORY
from eggpro.nn.checkpoint import update_onnx_metadata
from eggpro.nn.codec import EGGCodec
from eggpro.research.reporting.names import PROPOSED_SYSTEM, TRAINED_SYSTEM

CODEC_NAME = "codecs/open_data.safetensors"  # the variant that trains on openly licensed corpora only


def read_tuned_threshold(settings_path: Path) -> float:
    """Return the voicing threshold of the profile's tracker, which has its own entry unless it is the packaged one."""
    settings = json.loads(settings_path.read_text(encoding="utf-8"))
    return settings[TRAINED_SYSTEM if TRAINED_SYSTEM in settings else PROPOSED_SYSTEM]["threshold"]


@click.command()
@click.argument("profile", default="sample")
@click.option(
    "--output-directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=WEIGHTS_DIRECTORY,
    help="By default, the weights of the importable eggpro.",
)
def update_weights(profile: str, output_directory: Path) -> None:
    """Package the tracker, its tuned voicing threshold, the EGG network and the codec of results/PROFILE."""
    names = ("shipped/tracker.onnx", "shipped/egg.onnx", CODEC_NAME, "beyond/settings.json")
    tracker_path, egg_path, codec_path, settings_path = paths = [Path("results", profile, name) for name in names]
    if missing := [str(path) for path in paths if not path.is_file()]:
        raise click.ClickException(f"PROFILE {profile!r} has not published {', '.join(missing)}.")
    threshold, codec = read_tuned_threshold(settings_path), EGGCodec.load(codec_path)
    update_onnx_metadata(shutil.copy(tracker_path, output_directory), threshold=threshold)
    shutil.copy(egg_path, output_directory)
    shutil.copy(codec_path, output_directory / "codec.safetensors")  # for `EGGCodec.from_pretrained`
    codec.export_onnx(output_directory / "codec.onnx")
    click.echo(f"Wrote three networks to {output_directory}; the voicing threshold is {threshold}.")


if __name__ == "__main__":
    update_weights()
