"""Corpora, jobs, shards and workers: the only app that calls into torch."""
