"""The parts of everything.py: a clock, inputs, interfaces, peers, and a file for each job."""
