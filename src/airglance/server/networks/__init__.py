"""The ways in. Each turns what its network says into uplinks, and replies into downlinks."""
