"""Download, synthesise and label speech corpora and noises, and store them in one format."""
