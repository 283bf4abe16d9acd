"""Data sets, study archives and backups."""
