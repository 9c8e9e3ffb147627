"""Ways to mend a received picture."""
