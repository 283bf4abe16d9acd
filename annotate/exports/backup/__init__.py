"""A whole installation in one file: its database, its file store and its secret.

Rows are kept as JSON with the migrations that shaped them, so a backup restores into either
database engine and into any later Keylore.
"""
