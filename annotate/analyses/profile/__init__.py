"""The depth profile: everything that is known of a model, lined up by layer."""
