"""Tune, score and time trackers over corpora and acoustic conditions."""
