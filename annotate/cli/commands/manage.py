"""`keylore manage`."""

import click

from annotate.cli.django import setup


@click.command("manage", add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands."""
    from django.core.management import execute_from_command_line

    setup()
    execute_from_command_line(["keylore manage", *arguments])
