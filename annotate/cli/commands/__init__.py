"""One module for each subcommand of `keylore`."""
