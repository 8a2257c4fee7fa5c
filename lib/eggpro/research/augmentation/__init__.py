"""Augment training clips with random speeds, room impulse responses, noises and microphone responses."""
