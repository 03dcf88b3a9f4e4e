"""What plays one agent against one opponent, round by round."""
