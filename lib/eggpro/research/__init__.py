"""Prepare corpora, train and evaluate models, and report results. The notebooks call these packages.

Everything here needs the optional dependencies.
"""

from typing import Literal, get_args

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
