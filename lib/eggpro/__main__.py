"""Start the `eggpro` command in its own process."""

import atexit
import gc
import os

GC_THRESHOLD = 50_000  # allocations between two collections; the default of 700 causes hundreds during imports


def run() -> None:
    """Run the command with process-wide settings, unsuitable for a library, that save 10% on a short file."""
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # skips the collection over all modules at exit
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads start slowly, and files and blocks run in parallel

    from eggpro.cli import main

    main(prog_name="eggpro")


if __name__ == "__main__":
    run()
