"""An agent that many workers share, through a record in SQLite."""
