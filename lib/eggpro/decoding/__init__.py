"""Decode files into blocks of samples with FFmpeg's libraries (PyAV). Other packages use it through `eggpro.audio`."""
