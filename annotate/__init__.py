"""The Django project: pages, API, workers and the command line."""
