"""Finds the subcommands and turns users' mistakes into plain messages.

Each module in `annotate.cli.commands` defines `command`. They import Django, torch and other slow
libraries inside the function, so that `--help` answers at once.
"""

import importlib
import pkgutil
import signal
import sys
from typing import Any

import click

from annotate.cli import commands
from mining import __version__
from mining.errors import UserError


class _Keylore(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Left to itself, SIGTERM would end a command with its scratch files still in place.
        usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # Click ends quietly, as `keylore corpus … | head` needs.
        except OSError as error:
            where = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{where}") from error
        finally:
            signal.signal(signal.SIGTERM, usual)


@click.group(cls=_Keylore, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="keylore")
def main() -> None:
    """Study, with people, what a language model's feed-forward keys detect."""


for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    main.add_command(importlib.import_module(_module.name).command)
