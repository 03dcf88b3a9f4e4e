"""What kind of game this is: its class, what it hides, and whether its proxy reward misleads."""
