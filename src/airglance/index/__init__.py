"""The gallery's side: the index file, enrolling, searching and calibration."""
