"""Mining each key's triggers. `store`, `storing`, `runfile` and `keys` are free of torch."""
