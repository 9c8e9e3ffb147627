"""Links: packet radios, noisy channels with their codes, and the 5G NR uplink."""
