import pytest
from django.core.files.base import ContentFile

from annotate.runs import control
from annotate.runs.corpora import add_corpus, change_corpus
from annotate.runs.models import Job, Run
from annotate.runs.queueing import queue_job
from mining.errors import UserError
from mining.models.spec import ModelSpec
from tests.annotate.runs.toy import fresh


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "bert"}, "masked language model"),
        ({"model_type": "t5", "is_encoder_decoder": True}, "encoder-decoder"),
        ({"model_type": "home_made", "auto_map": {"AutoModel": "code.Model"}}, "remote code"),
        ({"weights": "pytorch_model.bin"}, "pickled"),
        ({"weights": "notes.md"}, "no weights"),
    ],
)
def test_a_model_that_cannot_be_mined_is_refused_when_queued(queue, model_folder, config, reason):
    with pytest.raises(UserError, match=reason):
        queue(model=ModelSpec(str(model_folder("other", **config))))
    assert not Job.objects.exists()


def test_an_admin_can_allow_pickled_weights(queue, model_folder):
    folder = model_folder("pickled", weights="pytorch_model.bin")
    assert queue(model=ModelSpec(str(folder), allow_pickle=True)).spec().allow_pickle


@pytest.mark.parametrize("kind", ["mine", "values"])
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"keys_per_layer": "ten"}, "whole number from 1, or “all”"),
        ({"keys": "3:0"}, "layers are 0 to 2"),
        ({"keys": "3"}, "not a key"),
        ({"seeds": 3}, "no option"),
    ],
)
def test_bad_options_are_refused_when_queued(queue, kind, options, reason):
    with pytest.raises(UserError, match=reason):
        queue(kind, options=options)
    assert not Job.objects.exists()


def test_a_job_keeps_the_revision_and_the_corpus_options_it_was_queued_with(queue, corpus, model):
    first = queue(max_sentences=1)
    change_corpus(corpus, options={"split": "lines"})
    with open(f"{model.name}/model.safetensors", "ab") as weights:  # noqa: PTH123
        weights.write(b"tuned")
    second = queue()
    assert first.revision and first.revision != second.revision
    assert [fresh(job).corpus_options["split"] for job in (first, second)] == ["sentences", "lines"]
    assert [job.corpus_options["max_sentences"] for job in (first, second)] == [1, 0]
    with pytest.raises(UserError, match="have changed"):
        queue_job("values", source_run=Run.objects.get(pk=first.pk))


def test_an_analysis_takes_its_model_from_its_run(queue):
    run = Run.objects.get(pk=queue().pk)
    analysis = queue_job("ablation", source_run=run)
    assert (analysis.spec(), analysis.corpus) == (run.spec(), run.corpus)
    control.cancel(run)
    with pytest.raises(UserError, match="Resume it first"):
        queue_job("ablation", source_run=Run.objects.get(pk=run.pk))


def test_recall_reads_the_shipped_facts_and_mining_does_not(queue):
    facts = queue("recall", corpus=None).corpus
    assert facts.summary["sentences"] >= 150
    assert queue("recall", corpus=None).corpus == facts
    with pytest.raises(UserError, match="reads a corpus of text"):
        queue(corpus=facts)


def test_a_corpus_that_cannot_be_read_is_not_queued(queue):
    empty = add_corpus(uploads=[ContentFile(b"\n\n", "empty.txt")], keep_unreadable=True)
    with pytest.raises(UserError, match="cannot be read yet"):
        queue(corpus=empty)


@pytest.mark.django_db(transaction=True)
def test_only_idle_workers_are_nudged(queue, worker, nudges):
    queue()
    assert nudges == ["jobs"]
    worker.drain()
    assert nudges == ["jobs"]
