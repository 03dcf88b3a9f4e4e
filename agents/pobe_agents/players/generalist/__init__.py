"""`generalist`: one trained policy for every game."""
