"""`keylore invite`."""

import click

from annotate.cli.django import setup
from mining.errors import UserError


@click.command("invite")
@click.option(
    "--role",
    type=click.Choice(["annotator", "researcher", "admin"]),
    default="annotator",
    show_default=True,
)
@click.option("--reset", metavar="NAME", help="Make a password link for this person instead.")
@click.option("--port", default=8000, show_default=True, help="Unless KEYLORE_PUBLIC_URL is set.")
def command(role: str, reset: str | None, port: int) -> None:
    """Print a link that lets one person join, or set a new password."""
    setup(migrate=True)
    from annotate.accounts import links
    from annotate.accounts.models import User

    if reset is None:
        _, path = links.invite(role, None)
    elif user := User.objects.filter(username=reset).first():
        _, path = links.password_reset(user, None)
    else:
        admins = User.objects.filter(role="admin").values_list("username", flat=True)
        raise UserError(
            f"Nobody here is named “{reset}”. The admins are: {', '.join(admins) or 'none yet'}. "
            "If that is not as you expect, check KEYLORE_HOME and DATABASE_URL."
        )
    click.echo(links.full_address(path, f"http://127.0.0.1:{port}"))
