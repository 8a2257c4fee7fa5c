"""The command `eggpro egg`."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from eggpro.api.egg import EGG_METHODS, resolve_egg_method
from eggpro.audio import Recording, open_recording
from eggpro.cli.batch import Batch, Job, JobResult, tabulate_rows
from eggpro.cli.discovery import ESTIMATED_EGG_SUFFIX, InputFile
from eggpro.cli.options import BATCH_OPTIONS, EXISTING_PATH, BatchOptions, Destination
from eggpro.cli.outputs import TemporaryOutputs
from eggpro.formats.csv_writer import format_columns_csv
from eggpro.formats.praat import format_point_process, format_point_textgrid
from eggpro.util.arrays import Floats

CLOSURE_FORMATTERS: dict[str, Callable[[Floats, float], Iterable[str]]] = {
    "csv": lambda times, duration_s: format_columns_csv({"time_s": times}),
    "PointProcess": format_point_process,
    "TextGrid": format_point_textgrid,
}
MAX_WAV_SAMPLES = 2**31 - 2**10  # of 16 bits; a longer file is written as RF64
DURATION_MARGIN_S = 2  # the exact duration would cost a decoding pass


@click.command(params=[*BATCH_OPTIONS])
@click.option(
    "--closures",
    "requested_format",
    type=click.Choice(list(CLOSURE_FORMATTERS), case_sensitive=False),
    help="The format of the closures.  [default: from --output, or csv]",
)
@click.option("-m", "--method", type=click.Choice(list(EGG_METHODS)), default="neural", show_default=True)
@click.option("--checkpoint", type=EXISTING_PATH, help="Other weights: .onnx, or for eggcodec also .safetensors.")
def egg(requested_format: str | None, method: str, checkpoint: Path | None, **values: Any) -> None:
    """Estimate the EGG and the glottal closures from speech.

    Writes NAME.egg.wav and NAME.closures.csv, beside each input or to --output.

    \b
    eggpro egg a.wav
    eggpro egg a.wav -o a.PointProcess
    eggpro egg recordings/ -o eggs/ --closures PointProcess
    eggpro egg a.wav --method eggcodec --checkpoint codec.safetensors
    """
    try:
        write_egg, max_duration_s = resolve_egg_method(method, checkpoint)
    except (OSError, ValueError) as error:
        raise click.UsageError(str(error)) from None
    batch = Batch(BatchOptions(**values), ["wav", *CLOSURE_FORMATTERS], skip_egg_files=True)
    if batch.destination.file_format == "wav":
        closures_format = requested_format or "csv"
    else:
        closures_format = batch.destination.resolve_format("--closures", requested_format)

    def make_job(input_file: InputFile) -> Job:
        egg_path, closures_path = _get_output_paths(input_file, batch.destination, closures_format)

        def run_job(outputs: TemporaryOutputs) -> JobResult:
            recording = open_recording(
                input_file.path,
                channel=batch.options.channel,
                max_duration_s=max_duration_s,
                operation_name=f"the method {method}",
            )
            if egg_path:
                with outputs[egg_path].write() as path, _open_wav_writer(path, recording) as write_samples:
                    closures = write_egg(recording, write_samples, checkpoint)
            else:
                closures = write_egg(recording, lambda samples: None, checkpoint)
            outputs[closures_path].write_text(CLOSURE_FORMATTERS[closures_format](closures, recording.duration_s))
            row = {"closures": len(closures), "egg_file": str(egg_path or ""), "closures_file": str(closures_path)}
            return JobResult(tabulate_rows([row]), [])

        return Job([checkpoint], [egg_path, closures_path] if egg_path else [closures_path], run_job)

    batch.run(make_job, default_directory=batch.input_directory)


def _get_output_paths(
    input_file: InputFile, destination: Destination, closures_format: str
) -> tuple[Path | None, Path]:
    """Return the paths of the EGG and of the closures. If `--output` names a closures file, there is no EGG file."""
    if destination.file and destination.file_format == "wav":
        return destination.file, destination.file.with_suffix(f".closures.{closures_format}")
    if destination.file:
        return None, destination.file
    if destination.directory:
        stem = destination.directory / input_file.output_stem
    else:
        stem = input_file.path.with_name(input_file.output_stem.name)
    return Path(f"{stem}{ESTIMATED_EGG_SUFFIX}"), Path(f"{stem}.closures.{closures_format}")


class _ErrorCapturingFile(io.FileIO):
    """A file that stores the cause of a failed write, such as a full disk. libsndfile reports only "System error"."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        byte_count = 0
        try:
            while byte_count < len(data):
                byte_count += super().write(data[byte_count:])
        except OSError as error:  # an exception cannot propagate through the C caller
            self.error = error
        return byte_count


@contextmanager
def _open_wav_writer(path: Path, recording: Recording) -> Iterator[Callable[[Floats], object]]:
    """Yield a function that appends samples to a 16-bit mono file with the sample rate and length of `recording`."""
    import soundfile

    container = "RF64" if recording.exceeds_duration(MAX_WAV_SAMPLES / recording.sr - DURATION_MARGIN_S) else "WAV"
    with _ErrorCapturingFile(path, "w") as file:
        try:
            with soundfile.SoundFile(file, "w", recording.sr, 1, "PCM_16", format=container) as sound_file:
                yield sound_file.write
        finally:
            if file.error:
                raise file.error
