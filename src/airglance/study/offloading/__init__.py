"""Offloading as a study: photos and labels in, measurements and a report out."""
