"""What every page and API route shares: the look, error handling and safe text."""
