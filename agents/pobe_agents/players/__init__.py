"""The agents. `catalogue` lists them without importing any."""
