"""Packet radios: what fits in a packet, how long it is on air, and what it costs."""
