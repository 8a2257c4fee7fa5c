"""Train and run EGGCodec with torch: the codec, its discriminator and its losses. See docs/training.md.

These modules need the extra `torch`, and no other.
"""

from typing import Any

import lazy_loader

# `__init__.pyi` lists the public names. They are imported on first use, so that importing one submodule imports no
# other, and a change to the losses reruns only the stages that use them.
_import_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    try:
        return _import_attribute(name)
    except ModuleNotFoundError as error:
        raise ImportError(f"{__name__}.{name} needs the extra 'torch': pip install '.[torch]' ({error}).") from error
