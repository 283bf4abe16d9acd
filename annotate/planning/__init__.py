"""Planning a study: what its size can tell and what it costs, before and while it runs."""
