"""Provide what all networks share: devices, the training loop, optimisers and checkpoints."""
