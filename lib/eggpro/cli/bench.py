"""The command `eggpro bench`."""

from pathlib import Path

import click

from eggpro.cli.console import write_stdout
from eggpro.cli.options import EXISTING_PATH
from eggpro.formats.csv_writer import format_rows_csv

BENCH_PARTS = ("decode", "eemd", "ceemdan", "swipe", "pitch", "egg", "commands", "hours")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(BENCH_PARTS))
@click.option("--speech", type=EXISTING_PATH, help="A recording to time on.  [default: a synthetic voice]")
@click.option("--scale", default=1.0, type=click.FloatRange(0, 1, min_open=True), help="Size factor for large inputs.")
def bench(parts: tuple[str, ...], speech: Path | None, scale: float) -> None:
    """Time every method and command beside its fastest baseline. Needs the extras 'peers' and 'torch'.

    \b
    eggpro bench > bench.csv
    eggpro bench eemd swipe --scale 0.1
    """
    try:
        from eggpro.research.bench import describe_hardware, run_benchmarks

        click.echo(describe_hardware(), err=True)
        write_stdout(format_rows_csv(run_benchmarks(parts or BENCH_PARTS, speech, scale)))
    except ImportError as error:
        raise click.ClickException(f"{error}. Install the extras: pip install '.[peers,torch]' in eggpro.") from None
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from None
