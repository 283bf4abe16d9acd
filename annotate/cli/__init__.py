"""The `keylore` command: one module for each subcommand."""
