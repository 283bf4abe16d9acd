"""What the database holds, in the words of the screen."""

from annotate.labelling import writes
from annotate.studies.models import Annotation, Assignment


def answers():
    """Each annotation's descriptions."""
    return [[p.description for p in made.patterns.all()] for made in Annotation.objects.all()]


def draft(screen):
    """The descriptions and rows of the server's draft of the key on view."""
    saved = Assignment.objects.get(public_id=screen.assignment).draft
    return saved and [(p["description"], p["rows"]) for p in saved["patterns"]]


def covered_texts(annotation):
    """Each pattern's prefixes, found by rank, so that it owes nothing to the screen's rows."""
    triggers = annotation.assignment.task.key.triggers
    return [
        {trigger.prefix for trigger in triggers.filter(rank__in=pattern.ranks)}
        for pattern in annotation.patterns.all()
    ]


def break_saving(monkeypatch):
    """On the server, since a save sent as the page closes gets past the browser's routes."""

    def fail(*arguments, **fields):
        raise OSError("No space left on device")

    monkeypatch.setattr(writes, "save_draft", fail)
