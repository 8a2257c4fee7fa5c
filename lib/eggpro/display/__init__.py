"""Plot recordings, pitch tracks and glottal cycles."""
