"""One link for many people: consent, screening, attention checks, codes, payment and erasure."""
