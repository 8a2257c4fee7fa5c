"""Reproduce the EGGCodec paper: its codec, training, baselines and report. `eggpro.pitch.eggcodec` is the method."""
