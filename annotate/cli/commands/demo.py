"""`keylore demo`."""

import click

from annotate.cli.serving import serve, serving_flags


@click.command("demo")
@serving_flags
def command(host: str, port: int, no_worker: bool, device: str) -> None:
    """Serve, with a first admin, a finished example, and a real run of distilgpt2 to label."""
    serve(host, port, None if no_worker else device, demo=True)
