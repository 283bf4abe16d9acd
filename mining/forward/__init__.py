"""Running many token sequences through a model, fast, for mining and every analysis."""
