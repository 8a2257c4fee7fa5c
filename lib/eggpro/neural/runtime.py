"""Identify checkpoints, and run exported networks with ONNX Runtime."""

import json
import threading
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike
from eggpro.util.threads import count_available_cores

WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"
# The kind of a checkpoint is the name of an ONNX model's first output, or the class name in a safetensors file.
CODEC_KINDS = ("codec_egg", "Codec")
ADVICE_BY_KIND = {
    "pitch": "It is a pitch tracker: use `eggpro pitch --method neural`, or track_pitch(method='neural').",
    "egg": "It is an EGG network: use `eggpro egg --method neural`, or reconstruct_egg(method='neural').",
    "codec_egg": "It is a codec in ONNX: use `--method eggcodec`, or method='eggcodec'.",
    "Codec": "It is a codec: use `--method eggcodec`, or method='eggcodec'.",
    "Tracker": "It is a pitch tracker for torch: use its export, tracker.onnx, with `eggpro pitch --method neural`.",
    "EggNetwork": "It is an EGG network for torch: use its export, egg.onnx, with `eggpro egg --method neural`.",
}
ANY_LENGTH_AXIS = "samples"  # names the input axis of an ONNX codec that pads its input itself
MAX_CODEC_DURATION_S = 600  # a codec normalises over its whole input, so it cannot run in chunks
MAX_HEADER_BYTES = 10**7

_session_lock = threading.Lock()  # so that concurrent callers load a model only once


def run_network(path: Path, features: Floats, *, output_name: str) -> list[Floats]:
    """Run an ONNX model on one example.

    Parameters
    ----------
    path : Path
        The .onnx file.
    features : ndarray of float32
        The model's input, without a batch axis.
    output_name : str
        The expected name of the first output, which identifies the type of model: "pitch", "egg" or "codec_egg".

    Returns
    -------
    list of ndarray
        The model's outputs, each with a leading batch axis of length 1.
    """
    return load_session(path, output_name).run(None, {"input": features[None]})


def load_session(path: Path, output_name: str) -> Any:
    """Return the cached `InferenceSession` of the model at `path`, whose first output must be named `output_name`."""
    # A stream calls this many times a second, so only an unexpected file has its header read.
    with suppress(OSError, ValueError):
        if (session := _get_session(path)).get_outputs()[0].name == output_name:
            return session
    validate_checkpoint(path, output_name)
    return _get_session(path)


def validate_checkpoint(path: PathLike, *expected_kinds: str) -> str:
    """Return the kind of the checkpoint at `path`, from its content and without torch.

    A kind that is not in `expected_kinds` raises a `ValueError`, which names the option that accepts the file.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"checkpoint {path}: no such file.")
    kind = read_checkpoint_header(path).get("network") or _get_session(Path(path)).get_outputs()[0].name
    if kind not in expected_kinds:
        raise ValueError(
            f"checkpoint {path}: expected the network {' or '.join(map(repr, expected_kinds))}, got {kind!r}. "
            + ADVICE_BY_KIND.get(kind, "No method accepts it.")
        )
    return kind


def read_checkpoint_header(path: PathLike) -> dict[str, Any]:
    """Return `format`, `network` and `config` of a safetensors checkpoint, or an empty dict for any other file."""
    with Path(path).open("rb") as file, suppress(ValueError, LookupError, TypeError):
        if (byte_count := int.from_bytes(file.read(8), "little")) <= MAX_HEADER_BYTES:
            return json.loads(json.loads(file.read(byte_count))["__metadata__"]["eggpro"])
    return {}


@cache
def preload_session(path: Path, output_name: str) -> None:
    """Start `load_session` in a background thread, if there is a second core."""

    def load_ignoring_errors() -> None:
        with suppress(OSError, ValueError):  # the foreground call of `load_session` raises them again
            load_session(path, output_name)

    if count_available_cores() > 1:
        import onnxruntime  # noqa: F401 (an import holds the global interpreter lock, so it gains nothing in a thread)

        threading.Thread(target=load_ignoring_errors).start()


def _get_session(path: Path) -> Any:
    """Return the cached `InferenceSession` of the model at `path`, of any kind."""
    with _session_lock:
        return _create_session(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _create_session(path: Path, mtime_ns: int) -> Any:
    """Load the model at `path`. `mtime_ns` is part of the cache key, so that a rewritten file is loaded again."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # files and chunks run in parallel, which scales better
    options.enable_mem_pattern = False  # it would store an allocation plan for every input length
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise ValueError(
            f"checkpoint {path}: expected an .onnx or .safetensors file that eggpro wrote; got another format or a "
            "damaged file. To store a codec, use the method `save` or `export_onnx` of eggpro.nn.EGGCodec."
        ) from error
