"""Additive factual recall (Chughtai, Cooney & Nanda 2024).

`facts` and `shape` are free of torch.
"""
