import torch

from eggpro.research.training.optimisers import MUON_WEIGHT_DECAY, Muon, Optimiser


def test_optimiser_warms_up_holds_and_decays_the_rate():
    layer, rates = torch.nn.Linear(1, 1), []
    sgd = torch.optim.SGD(layer.parameters(), 1)
    optimiser = Optimiser(layer, sgd, step_count=8, warmup_steps=2, decay_fraction=0.5)
    for _ in range(8):
        rates.append(sgd.param_groups[0]["lr"])
        optimiser.update_weights({"loss": layer(torch.ones(1)).sum()})
    assert rates == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]


def test_muon_matches_torch_on_a_flattened_kernel():
    torch.manual_seed(0)
    actual, expected = (torch.zeros(shape, requires_grad=True) for shape in ((16, 8, 3), (16, 24)))
    optimizers = (
        Muon([actual], {"lr": 0.1}),
        torch.optim.Muon([expected], 0.1, weight_decay=MUON_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(4, 16, 24):
        actual.grad, expected.grad = gradient.reshape(actual.shape), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (actual.flatten(1) - expected).norm() < 0.05 * expected.norm()  # torch rounds to bfloat16
