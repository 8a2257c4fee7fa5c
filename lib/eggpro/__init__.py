"""Estimate F0 and the glottal waveform from noisy speech."""

import lazy_loader

__version__ = "0.3.0.dev0"

# `__init__.pyi` lists the public names. Each is imported on first use, since a command for one short file spends most
# of its time on imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
