"""`keylore serve`."""

import click

from annotate.cli.serving import serve, serving_flags


@click.command("serve")
@serving_flags
def command(host: str, port: int, no_worker: bool, device: str) -> None:
    """Migrate the database, then run the web server and a Celery worker."""
    serve(host, port, None if no_worker else device)
