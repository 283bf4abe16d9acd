"""A study's distributions, agreement and charts."""
