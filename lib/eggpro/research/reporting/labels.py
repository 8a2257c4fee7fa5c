"""Replace the identifiers of corpora and speakers by their names in the literature, for display."""

import re
from collections.abc import Mapping

CORPUS_LABELS = {
    "fda": "CSTR-FDA",
    "timit": "TIMIT",
    "arctic": "ARCTIC",
    "ptdb": "PTDB-TUG",
    "keele": "Keele",
    "svd": "SVD",
    "svd_phrases": "SVD phrases",
    "stem": "STEM-E2VA",
    "librispeech": "LibriSpeech",
    "learners": "speechocean762",
}
SPEAKER_LABELS = {"fda": {"rl": "RL (male)", "sb": "SB (female)"}}  # by corpus


def replace_identifiers(text: str, labels: Mapping[str, str] = CORPUS_LABELS) -> str:
    """Replace each word of `text` that is a key of `labels` by its value. Paths and lists in brackets are kept.

    Examples
    --------
    >>> replace_identifiers("On fda and timit, not synthetic_timit, data/fda or [fda]")
    'On CSTR-FDA and TIMIT, not synthetic_timit, data/fda or [fda]'
    """
    return re.sub(r"\[.*?\]|[\w/-]+", lambda match: labels.get(match[0], match[0]), text)
