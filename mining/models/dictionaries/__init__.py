"""Sparse autoencoders and transcoders. Only `sites`, `encoder` and `features` import torch."""
