"""Read and write users' files: tables, pitch tracks and Praat's formats."""
