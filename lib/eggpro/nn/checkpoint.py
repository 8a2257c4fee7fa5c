"""Store networks as safetensors checkpoints, which cannot execute code, and export them to ONNX."""

import copy
import json
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from eggpro.neural.runtime import read_checkpoint_header, validate_checkpoint
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike, write_atomically

FORMAT_VERSION = 1


class Network(nn.Module):
    """A module that stores its constructor's keyword arguments in `config`.

    A checkpoint contains the class name, `config` and the layer names, so a change to any of them breaks stored files.
    A renamed class keeps its former name in `stored_name`.
    """

    stored_name: ClassVar[str | None] = None

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        """The device of the weights."""
        return next(self.parameters()).device

    @torch.no_grad()
    def predict(self, example: Floats) -> list[Floats]:
        """Return the outputs of `forward` for one example. Neither `example` nor the outputs have a batch axis."""
        batch = torch.tensor(example[None], dtype=torch.float32, device=self.device)
        return [output.squeeze(0).cpu().numpy() for output in self(batch)]

    def save(self, path: PathLike) -> None:
        """Write the weights and `config` to the safetensors file `path`."""
        tensors = {name: value.detach().cpu().contiguous().clone() for name, value in self.state_dict().items()}
        header = {"format": FORMAT_VERSION, "network": self.stored_name or type(self).__name__, "config": self.config}
        with write_atomically(path) as temporary_path:
            save_file(tensors, temporary_path, {"eggpro": json.dumps(header)})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Load a checkpoint of this class.

        Parameters
        ----------
        path : path-like
            A file that `save` wrote.

        Returns
        -------
        Network
            On the CPU, in evaluation mode.

        Raises
        ------
        ValueError
            If the file is no checkpoint, is damaged, has a newer format, or contains another class.
        """
        validate_checkpoint(path, cls.stored_name or cls.__name__)
        header = read_checkpoint_header(path)
        if header["format"] > FORMAT_VERSION:
            raise ValueError(
                f"checkpoint {path}: expected format {FORMAT_VERSION} or lower, got {header['format']}; upgrade eggpro."
            )
        network = cls(**header["config"])
        try:
            network.load_state_dict(load_file(path))
        except SafetensorError as error:
            raise ValueError(f"checkpoint {path} is truncated or damaged: {error}.") from None
        return network.eval()

    @classmethod
    def load_cached(cls, path: Path) -> Self:
        """Call `load`, unless the previous call had the same path and the file is unchanged."""
        return _load_once(cls.load, path.resolve(), path.stat().st_mtime_ns)


def export_network(
    network: Network, path: PathLike, example: Floats, *, output_name: str, axis_name: str = "time"
) -> None:
    """Write a network in evaluation mode as an ONNX model, which runs without torch.

    Parameters
    ----------
    network : Network
        It keeps its device and its mode.
    path : path-like
        The output file.
    example : ndarray, shape (n_steps, ...)
        An input to trace, without a batch axis. The model accepts any `n_steps` that the network does.
    output_name : str
        The name of the first output, by which the runtime identifies the kind of network.
    axis_name : str
        The name of the input's axis of length `n_steps`.
    """
    with write_atomically(path) as temporary_path, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of each shape check, and that it is deprecated
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            (torch.tensor(example[None], dtype=torch.float32),),
            temporary_path,
            input_names=["input"],
            output_names=[output_name],
            dynamic_axes={"input": {1: axis_name}},
            opset_version=17,
            dynamo=False,
        )


def update_onnx_metadata(path: PathLike, **entries: Any) -> None:
    """Add `entries` as JSON to the metadata of the ONNX model at `path`, and keep its other keys."""
    import onnx  # only exports need it

    model = onnx.load(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {key: json.dumps(value) for key, value in entries.items()})
    with write_atomically(path) as temporary_path:
        onnx.save(model, temporary_path)


@lru_cache(maxsize=1)
def _load_once(load: Callable[[Path], Any], path: Path, mtime_ns: int) -> Any:
    """Return `load(path)`; `mtime_ns` is part of the cache key."""
    return load(path)
