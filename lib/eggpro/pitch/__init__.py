"""Estimate pitch by the published methods. `registry` lists every method and defines their common interface."""
