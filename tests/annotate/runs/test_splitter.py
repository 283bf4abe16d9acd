from importlib import import_module

from django.apps import apps

from annotate.runs.models import Corpus, Job


def test_what_was_stored_without_a_splitter_keeps_the_first(db):
    corpus = Corpus.objects.create(name="Old", options={"split": "lines"})
    job = Job.objects.create(kind="mine", model="m", corpus=corpus, corpus_options=corpus.options)
    import_module("annotate.runs.migrations.0007_record_splitter").record(apps, None)
    for row, field in ((corpus, "options"), (job, "corpus_options")):
        row.refresh_from_db()
        assert getattr(row, field) == {"split": "lines", "splitter": "1"}
