"""The learned schemes of the wireless retrieval paper, run from plain arrays."""
