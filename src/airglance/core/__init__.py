"""Photos, messages, settings, files and entropy coding: what every other layer stands on."""
