"""`keylore rate`."""

from typing import Any

import click

from annotate.cli.django import setup
from annotate.cli.options import flags_of, values_of
from annotate.rating.options import Options, Order
from mining.errors import UserError
from mining.options import parse_options
from mining.progress import progress_display


@click.command("rate")
@click.argument("study")
@click.option("--endpoint", required=True, help="An OpenAI-compatible address, ending in /v1.")
@click.option("--model", required=True, help="As the endpoint names it.")
@click.option("--name", default="", help="The rater's. Default: the model's.")
@click.option("--verify", is_flag=True, help="Verify people's descriptions, and label nothing.")
@click.option("--estimate", is_flag=True, help="Count the requests and tokens, and send nothing.")
@flags_of(Options)
def command(
    study: str, endpoint: str, model: str, name: str, verify: bool, estimate: bool, **given: Any
) -> None:
    """Have a language model rate a study's keys. STUDY is its number or its name.

    Text from the corpus is sent to the endpoint, with the key in KEYLORE_RATER_KEY if there is
    one. Run again, it asks only about keys that are left or have failed. It needs no worker.
    """
    order = Order(endpoint, model, name, verify, parse_options(Options, values_of(Options, given)))
    setup(migrate=True)
    from annotate.cli.exporting import find_study
    from annotate.rating import jobs, running
    from annotate.rating.api_key import api_key_for, keyed_endpoint

    found, api_key = find_study(study), api_key_for(order.endpoint, typed_by_operator=True)
    cost = jobs.estimate(found, order)
    with_key = "with the key in KEYLORE_RATER_KEY" if api_key else "with no API key"
    said = [
        f"Requests: {cost.requests:,}. {cost.summary}",
        f"Tokens: about {cost.prompt_tokens:,} in and {cost.completion_tokens:,} out.",
        f"Text from the corpus goes to {order.endpoint}, {with_key}.",
        *cost.notes,
    ]
    if keyed_endpoint() not in ("", order.endpoint):
        said.append("KEYLORE_RATER_ENDPOINT says that the key is for another endpoint.")
    click.echo("\n".join(said), err=not estimate)
    if estimate or not (cost.requests or cost.answered):
        return
    job = jobs.start(found, order, here=True)
    with progress_display("keys") as show:
        running.run(job, api_key, lambda now: show("running", now.asked, now.total))
    click.echo(
        f"{job.member.pseudonym} ({job}): {job.answered:,} answered, {job.failed:,} failed, "
        f"{job.total - job.asked:,} not asked. Tokens used: {job.prompt_tokens:,} in and "
        f"{job.completion_tokens:,} out. The answers are model-labelled."
    )
    if job.failed or job.error:
        replies = f"`keylore export {found.pk} --table model_requests --format csv` has each reply."
        click.echo(f"Run it again to take up what is left. {replies}", err=True)
    if job.state != job.State.DONE:
        raise UserError(job.error or "The job was cancelled.")
    if job.error:
        click.echo(job.error, err=True)
