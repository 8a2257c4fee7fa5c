"""Write data to standard output and messages to standard error, and exit promptly on a signal."""

import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

import click

from eggpro.util.files import remove_open_temporary_files

EXPECTED_ERRORS = (OSError, ValueError, ImportError, RuntimeError)  # their messages are written for users
STDERR_DESCRIPTOR = 2
MAX_EXAMPLES = 5


def write_stdout(chunks: Iterable[str]) -> None:
    """Write text to standard output as UTF-8, whatever the console's code page."""
    if sys.stdout is None:
        raise click.ClickException("Standard output is closed.")
    for chunk in chunks:
        remaining = chunk.encode("utf-8", "surrogateescape")
        try:
            while remaining:  # unbuffered output (`python -u`) to a nearly full disk makes short writes
                remaining = remaining[sys.stdout.buffer.write(remaining) :]
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise  # a reader such as `head` has closed the pipe, and click exits without a message
        except OSError as error:
            # Python flushes the buffer at exit, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise click.ClickException(f"Standard output cannot be written: {error.strerror}.") from None


def log_message(message: str) -> None:
    """Write one line to standard error. A failure to log does not stop the batch."""
    with suppress(OSError):
        click.echo(message, err=True)


def format_examples(names: Iterable[object]) -> str:
    """Join the first `MAX_EXAMPLES` distinct `names` on one line."""
    examples = list(dict.fromkeys(" ".join(str(name).splitlines()) for name in names))
    return ", ".join(examples[:MAX_EXAMPLES]) + (", ..." if len(examples) > MAX_EXAMPLES else "")


def format_error(error: Exception, path: Path) -> str:
    """Return a one-line message that names `path` and the cause of `error`."""
    if isinstance(error, OSError) and error.filename is not None:
        cause = f"{error.filename}: {error.strerror}."
    elif isinstance(error, MemoryError):
        cause = "Out of memory."
    elif isinstance(error, EXPECTED_ERRORS):
        cause = str(error)
    else:
        cause = f"Unexpected {type(error).__name__}: {error}"
    return add_path_prefix(path, cause)


def add_path_prefix(path: Path, message: str) -> str:
    """Prefix `message` with `path`, unless it already contains the path."""
    return message if str(path) in message else f"{path}: {message}"


@contextmanager
def handle_termination_signals(interrupt_message: str) -> Iterator[None]:
    """Terminate at once on SIGINT or SIGTERM. `KeyboardInterrupt` would first wait for every running job."""

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        with suppress(OSError):
            os.write(STDERR_DESCRIPTOR, f"\n{interrupt_message}\n".encode())  # `sys.stderr` is not reentrant
        remove_open_temporary_files()  # last, since worker threads run until the process ends
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)  # so that a calling shell loop stops too

    with ExitStack() as stack:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            has_default_handler = signal.getsignal(signal_number) in (signal.SIG_DFL, signal.default_int_handler)
            if has_default_handler and threading.current_thread() is threading.main_thread():
                previous_handler = signal.signal(signal_number, handle_signal)
                stack.callback(signal.signal, signal_number, previous_handler)
        yield
