"""Answering the page that asks whether to stay blind."""

import html
import re


def is_asked(response):
    return response.status_code == 403 and "Unblind me" in response.text


def agree(client, response):
    """Send that page's form."""
    form = re.search(r'action="([^"]*/unblind/)".*?</form>', response.text, re.DOTALL)
    fields = {}
    for name, value in re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form[0]):
        fields.setdefault(name, []).append(html.unescape(value))
    return client.post(form[1], fields)


def see_everything(user):
    """As if they had agreed to look at every study and job that there is."""
    from annotate.runs.models import Job
    from annotate.studies.blinding import unblind
    from annotate.studies.models import Study

    unblind(user, Study.objects.all(), Job.objects.all())
