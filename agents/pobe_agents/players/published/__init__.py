"""The field's published algorithms. Losses are L = 1 − rewards rescaled to [0, 1]."""
