"""The built-in model rater: a language model behind an OpenAI-compatible endpoint."""
