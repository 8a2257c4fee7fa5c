"""The `eggpro` command. Data goes to standard output, and messages to standard error."""

from importlib import import_module

import click

from eggpro import __version__

COMMANDS = ("bench", "correct", "cycles", "egg", "pitch", "score")  # each is defined in the module of the same name


class _LazyGroup(click.Group):
    """A command group that imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """F0 and the glottal waveform from noisy speech.

    The exit status is 0 on success, 1 if any file failed, and 2 for a usage error.
    """
