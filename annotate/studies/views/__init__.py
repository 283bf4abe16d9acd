"""The pages for running a study."""
