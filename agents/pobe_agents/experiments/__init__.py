"""Grids of runs: planning, running, storing and summarising them."""
