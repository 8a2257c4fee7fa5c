"""Confidence intervals, tables, verdicts and figures, computed from a profile's stored scores."""
