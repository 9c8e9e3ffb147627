"""Schemes that send visual words: the vocabulary tree, sparse coding and the bag of words."""
