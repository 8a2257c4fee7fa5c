"""Provide domain-independent utilities: arrays, files, streaming, threads and just-in-time compilation."""
