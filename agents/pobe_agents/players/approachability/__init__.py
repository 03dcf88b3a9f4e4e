"""The players of Mannor and Shimkin (2003), who steer (reward, signal frequencies) to a set."""
