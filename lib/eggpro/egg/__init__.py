"""Analyse the glottal cycles of an electroglottograph (EGG) signal.

`peakdet` reproduces the original program, which takes one threshold for its whole input. `cycles` analyses whole
recordings, with the options and thresholds of `config`, in these steps:

1. `preprocessing` reads the recording in chunks, subtracts mains `hum`, integrates a dEGG, and estimates the
   polarity and the noise.
2. `candidates` tabulates the rising edges of the signal, with their features.
3. `selection` decides which candidates are glottal closures, and which intervals between closures are cycles.
4. `measurement` times the closures, and measures the opening and the quotients of each cycle.
5. `signal_check` tests whether the cycles have the shape of an EGG's, and whether they are clipped.
"""
