"""What a policy would have earned on a log: `estimate`, and its account in words and a picture."""
