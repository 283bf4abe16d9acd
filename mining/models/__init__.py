"""Naming, checking and loading models. Only `spec` and `preflight` are free of torch."""
