"""Data sets as they are distributed, each with its own protocol."""
