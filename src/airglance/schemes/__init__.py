"""Schemes: ways to turn a photo into a message, and a reception into a ranking."""
