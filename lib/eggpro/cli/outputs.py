"""Commit the output files of a job together, and decide which existing files may be replaced."""

import filecmp
import os
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from eggpro.cli.console import log_message
from eggpro.cli.options import BatchOptions
from eggpro.formats.praat import HEADER_BYTES, get_ascii_header
from eggpro.util.files import TemporaryOutput

PRAAT_SUFFIXES = (".pitchtier", ".pointprocess", ".textgrid")
# Praat's binary, chronological and short text formats, and its long one, in which a space follows each number. The
# files that eggpro writes have no such space.
PRAAT_HEADER_PATTERN = (
    rb'ooBinaryFile|"ooTextFile|"Praat chronological|File type = "ooTextFile.*\s+.*\s+(xmin = \S+ |[-\d])'
)

TemporaryOutputs = dict[Path, TemporaryOutput]  # by target


class OutputMismatchError(FileExistsError):
    """With `--resume`, an existing file differs from the output of this command."""


@contextmanager
def open_outputs(
    targets: Sequence[Path], protected_paths: Set[str], options: BatchOptions
) -> Iterator[TemporaryOutputs]:
    """Validate `targets`, yield their temporary files, and commit those if the block raises no exception.

    `protected_paths` are the real paths of the batch's inputs, which are never replaced. For any other existing
    target, `options.overwrite` and `options.resume` decide.
    """
    for target in filter(os.path.lexists, targets):
        _validate_existing_target(target, protected_paths, options)
    with ExitStack() as stack:
        outputs = {target: stack.enter_context(closing(TemporaryOutput(target))) for target in targets}
        for output in outputs.values():
            output.write_text("")  # a read-only directory fails now, and not after the analysis
        yield outputs
        # Compare all before committing any, so that a recording never has outputs of two different commands.
        changed_outputs = [output for output in outputs.values() if not _should_keep_target(output, options)]
        for output in changed_outputs:
            try:
                output.commit(overwrite=options.overwrite or (options.resume and _is_empty_file(output.target)))
            except FileExistsError:  # a concurrent run committed first
                if not _should_keep_target(output, options):
                    raise


def _validate_existing_target(target: Path, protected_paths: Set[str], options: BatchOptions) -> None:
    """Raise an error if the options allow neither keeping nor replacing `target`."""
    if os.path.realpath(target) in protected_paths:
        raise ValueError(f"{target} is an input, and is never replaced.")
    if not options.resume and _is_saved_by_praat(target):
        raise FileExistsError(
            f"{target} was saved by Praat and may contain your corrections, so it is never replaced. "
            "To keep it and compute the rest, pass --resume. Or choose another --output, or delete it yourself."
        )
    if not (options.overwrite or options.resume):
        raise FileExistsError(
            f"{target} exists. To keep it and compute the rest, pass --resume; to replace it, --overwrite."
        )


def _should_keep_target(output: TemporaryOutput, options: BatchOptions) -> bool:
    """Return whether `--resume` keeps the target: it equals the new output, or is a correction from Praat."""
    target = output.target
    if not options.resume or not target.exists() or _is_empty_file(target):
        return False
    if filecmp.cmp(output.path, target, shallow=False):
        return True
    if _is_saved_by_praat(target):
        log_message(f"{target} was saved by Praat, and is kept. Only --corrected applies it to the tables.")
        return True
    if options.overwrite:
        return False
    raise OutputMismatchError(
        f"{target} differs from the output of this command: it was made with other options or from another "
        "input, or has been edited. It is left unchanged. To replace such results, add --overwrite."
    )


def _is_empty_file(path: Path) -> bool:
    """Return whether `path` has 0 bytes: no valid output, but a name reserved before a kill, or a power failure."""
    return path.is_file() and path.stat().st_size == 0


def _is_saved_by_praat(path: Path) -> bool:
    """Return whether the header of `path` is one that Praat writes and eggpro does not."""
    if path.suffix.lower() not in PRAAT_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(PRAAT_HEADER_PATTERN, get_ascii_header(file.read(HEADER_BYTES))) is not None
