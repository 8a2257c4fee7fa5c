"""Validate the shapes of batches of waveforms."""

from torch import Tensor


def validate_waveforms(min_length: int = 1, **batches: Tensor) -> list[Tensor]:
    """Return `batches`, given by parameter name, without their channel axes. Reject shapes that would broadcast."""
    shapes = {name: tuple(batch.shape) for name, batch in batches.items()}
    if any(len(shape) < 2 or shape[1:-1] not in ((), (1,)) or shape[-1] < min_length for shape in shapes.values()):
        raise ValueError(
            f"Expected the shape (batch, samples) or (batch, 1, samples), with samples >= {min_length}; got {shapes}."
        )
    if len({(shape[0], shape[-1]) for shape in shapes.values()}) > 1:
        raise ValueError(f"Expected the same batch size and length; got the shapes {shapes}.")
    return [batch.flatten(1) for batch in batches.values()]
