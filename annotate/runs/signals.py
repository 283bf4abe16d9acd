"""How the apps above this one take part in what it does."""

from django.dispatch import Signal

model_questioned = Signal()
"""Sent with `user` and `job` before a probe is queued. A receiver raises to refuse."""
