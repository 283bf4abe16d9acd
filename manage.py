#!/usr/bin/env python
"""Django's commands; the same as `keylore manage`."""

import sys

from annotate.cli.main import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]], prog_name="keylore")
