"""Attention against syntax (Vig & Belinkov 2019). `shape` is free of torch."""
