"""`keylore serve`."""

import click

from annotate.cli.serving import serve, serving_flags


@click.command("serve")
@serving_flags
@click.option(
    "--processes",
    type=click.IntRange(1, 64),
    default=1,
    show_default=True,
    help="How many processes answer requests. Each can use one core.",
)
def command(host: str, port: int, no_worker: bool, device: str, processes: int) -> None:
    """Migrate the database, then run the web server and a Celery worker."""
    serve(host, port, None if no_worker else device, processes=processes)
