"""Call third-party pitch trackers through their own libraries. `registry.BASELINES` lists them by name.

Each `track_*` function has the interface of a method of `eggpro.pitch`:

Parameters
----------
recording : Recording
    The speech, which is analysed at 16 kHz.
times : ndarray, shape (n_frames,)
    The frame times of the result, in seconds.
fmin, fmax : float
    The search range in Hz.

Returns
-------
PitchTrack
    The estimate at `times`.
"""
