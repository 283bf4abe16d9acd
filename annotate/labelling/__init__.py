"""The annotator's side of a study: claiming a key, drafting and submitting."""
