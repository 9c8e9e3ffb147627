"""The 5G NR uplink, after TS 38.211, 38.212 and 38.214, and TR 38.901."""
