"""The electroglottograph (EGG) signal that a network predicts from speech."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike, write_atomically

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from eggpro.audio import AudioLike

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """A predicted EGG and its glottal closure instants.

    Attributes
    ----------
    egg : ndarray, shape (n_samples,)
        Estimate of the 50 Hz high-passed EGG, in which a closure is a rising edge. Its scale is arbitrary.
    sr : int
        Sample rate of `egg` in Hz.
    closures : ndarray, shape (n_closures,)
        Glottal closure instants in seconds.
    """

    egg: Floats
    sr: int
    closures: Floats

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with one row per closure, and the column `time_s`."""
        import pandas as pd

        return pd.DataFrame({"time_s": self.closures})

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a NumPy archive, which `load` restores exactly.

        Parameters
        ----------
        path : path
            Must end in `.npz`.
        overwrite : bool
            Replace an existing file instead of raising `FileExistsError`.
        """
        if not str(path).endswith(".npz"):
            raise ValueError(f"path must end in .npz; got {path}. To write a WAV file, use `eggpro egg`.")
        with write_atomically(path, overwrite=overwrite) as temporary_path:
            np.savez(temporary_path, format=FORMAT_VERSION, egg=self.egg, sr=self.sr, closures=self.closures)

    @classmethod
    def load(cls, path: PathLike) -> Reconstruction:
        """Read the `.npz` archive at `path`, as written by `save`."""
        with np.load(path, allow_pickle=False) as archive:
            if (version := archive.get("format")) != FORMAT_VERSION:
                raise ValueError(f"{path}: expected a reconstruction with format {FORMAT_VERSION}; got {version}.")
            return cls(archive["egg"], int(archive["sr"]), archive["closures"])

    def plot(self, y: AudioLike | None = None, *, sr: int | None = None, ax: Axes | None = None) -> Axes:
        """Plot the EGG and its closures.

        Parameters
        ----------
        y : path or array_like, optional
            Speech, whose spectrogram is plotted as the background.
        sr : int, optional
            Sample rate of an array `y` in Hz.
        ax : Axes, optional
            By default, a new figure is created.

        Returns
        -------
        Axes
        """
        from eggpro.display.tracks import plot_reconstruction

        return plot_reconstruction(self, y, sr=sr, ax=ax)

    def __repr__(self) -> str:
        return f"Reconstruction({len(self.egg) / self.sr:.2f} s at {self.sr} Hz, {len(self.closures)} closures)"

    def _repr_png_(self) -> bytes:
        from eggpro.display.tracks import render_thumbnail

        return render_thumbnail(self)
