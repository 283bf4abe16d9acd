"""Pages for the analyses, and a model's depth profile."""
