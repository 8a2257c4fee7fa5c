"""Update a network's weights: gradient clipping, the learning rate schedule, and the Muon optimiser."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from eggpro.research.training.devices import use_mixed_precision

Losses = dict[str, Tensor]  # scalars, by their column in the training curve

MUON_MOMENTUM = 0.95
MUON_WEIGHT_DECAY = 0.03
MUON_MIN_CHANNELS = 16  # a layer with fewer input or output channels is left to AdamW
ADAMW_UPDATE_RMS = 0.2  # Muon's updates are scaled to this, so that both optimisers take the same learning rate


class Optimiser:
    """One or more torch optimisers for one network, with a trapezoidal learning rate schedule.

    Parameters
    ----------
    network : nn.Module
        The only module whose gradients are computed.
    *optimizers : torch.optim.Optimizer
        Together they cover the parameters of `network`.
    step_count : int
        The length of the schedule.
    warmup_steps : float
        The rate rises linearly over this many steps.
    decay_fraction : float
        The final fraction of `step_count` over which the rate falls linearly to zero.
    max_gradient_norm : float, optional
        The gradient is clipped to this norm.
    """

    def __init__(
        self,
        network: nn.Module,
        *optimizers: torch.optim.Optimizer,
        step_count: int = 1,
        warmup_steps: float = 1,
        decay_fraction: float = 0,
        max_gradient_norm: float | None = None,
    ) -> None:
        def compute_rate_factor(step: int) -> float:
            decay = (1 - step / step_count) / decay_fraction if decay_fraction else 1
            return min((step + 1) / warmup_steps, 1, decay)

        self.network, self.optimizers, self.max_gradient_norm = network, optimizers, max_gradient_norm
        self.schedulers = [LambdaLR(optimizer, compute_rate_factor) for optimizer in optimizers]

    @property
    def stateful_components(self) -> list[Any]:
        """The network, optimisers and schedulers, whose `state_dict` a resumed run restores."""
        return [self.network, *self.optimizers, *self.schedulers]

    def update_weights(self, losses: Losses) -> Losses:
        """Take one step on the sum of `losses`, and return them."""
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.network.zero_grad()
        torch.stack(list(losses.values())).sum().backward(inputs=weights)
        if self.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(weights, self.max_gradient_norm)
        for optimizer, scheduler in zip(self.optimizers, self.schedulers):
            optimizer.step()
            scheduler.step()
        return losses


def make_muon_optimiser(network: nn.Module, learning_rate: float, step_count: int) -> Optimiser:
    """Return Muon for the hidden layers of `network` and AdamW for the rest, with a schedule of `step_count` steps."""
    hidden_weights, other_weights = [], []
    for weight in network.parameters():
        if weight.ndim > 1 and min(weight.shape[:2]) >= MUON_MIN_CHANNELS:
            hidden_weights.append(weight)
        else:
            other_weights.append(weight)
    return Optimiser(
        network,
        Muon(hidden_weights, {"lr": learning_rate}),
        torch.optim.AdamW(other_weights, learning_rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
        step_count=step_count,
        warmup_steps=min(250, step_count / 10),
        decay_fraction=0.6,
        max_gradient_norm=2.0,
    )


class Muon(torch.optim.Optimizer):
    """Muon for convolution kernels and matrices.

    `torch.optim.Muon` rejects kernels, and always computes in bfloat16, which doubles a step's time on most CPUs.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move each weight along its orthogonalised Nesterov momentum."""
        (group,) = self.param_groups
        for weight in (parameter for parameter in group["params"] if parameter.grad is not None):
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MUON_MOMENTUM)
            update = _orthogonalise_matrix(weight.grad.lerp(momentum, MUON_MOMENTUM).flatten(1))
            step_size = group["lr"] * ADAMW_UPDATE_RMS * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * MUON_WEIGHT_DECAY).sub_(update.reshape(weight.shape), alpha=step_size)


def _orthogonalise_matrix(matrix: Tensor) -> Tensor:
    """Bring the singular values of `matrix` close to 1, by five iterations of the quintic Newton-Schulz method."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise_matrix(matrix.T).T
    x = matrix / matrix.norm().clamp(min=1e-7)
    with use_mixed_precision(x.device):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
