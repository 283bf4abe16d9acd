"""The analyses of the three papers. Each is a `Work`, listed in `mining.catalog`."""
