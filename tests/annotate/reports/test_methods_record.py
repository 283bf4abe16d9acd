"""What the methods are built from: recorded as it happens, and carried wherever the study goes."""

import csv
import io
import zipfile
from pathlib import Path

import pytest

from annotate.exports.archive.reading import import_archive
from annotate.reports.labels import StudyData
from annotate.reports.methods.wording import in_ranges
from annotate.reports.paper import paper_text
from annotate.reports.selection import Selection
from annotate.runs.mining_method import method_of
from annotate.studies import exclusions, setup
from annotate.studies.models import Study
from tests import formats
from tests.support import factories, studies
from tests.support.raters import Rater, pattern

pytestmark = pytest.mark.django_db


def text(study, **selection):
    return paper_text(StudyData(Study.objects.get(pk=study.pk)), Selection(**selection))


def test_a_study_closed_early_and_changed_afterwards(annotator, api):
    study = studies.study(factories.run(layers=6, keys=3))
    rater = Rater(api(annotator), study, annotator)
    for _ in range(4):
        rater.submit(rater.claim(), pattern())
    before = text(study)
    assert "we studied 4 feed-forward keys" in before.methods
    assert "The study held 18 keys, of which 14 have no answer" in before.methods
    assert "next token" not in before.methods
    settings = {"show_next_tokens": True, "show_coefficients": True, "practice": True}
    setup.change_settings(study, state="closed", decoy_share=0.3, verification=True, **settings)
    after = text(study)
    assert (after.latex_text, after.latex_table) == (before.latex_text, before.latex_table)


def test_an_answer_records_what_was_sent_and_not_what_was_set(annotator, admin, api, tmp_path):
    study = studies.study(keys=[(0, 100)])
    setup.add_keys(study, keys_per_layer=1, layers=[1])
    rater = Rater(api(annotator), study, annotator)
    plain = rater.claim()
    setup.change_settings(study, show_next_tokens=True)
    rater.submit(plain, pattern())
    with_next_tokens = rater.claim()
    setup.change_settings(study, show_next_tokens=False)
    rater.submit(with_next_tokens, pattern())
    assert "They were shown the next token for 1 of 2 answers." in text(study).methods

    # Looking at an answer again changes nothing about it, but a revision is made with what it saw.
    setup.change_settings(study, show_coefficients=True)
    again = rater.read(plain)
    assert again["answer"]["shown_next_tokens"] is again["answer"]["shown_coefficients"] is False
    assert "shown per-token" not in text(study).methods
    rater.submit(again, pattern())
    assert rater.read(plain)["answer"]["shown_coefficients"] is True

    setup.change_settings(study, state="closed")
    root = f"/api/v1/studies/{study.pk}"

    def exported(**query):
        return api(admin).get(f"{root}/export/", query).getvalue()

    def table(name, *columns):
        rows = csv.DictReader(io.StringIO(exported(format="csv", table=name).decode("utf-8-sig")))
        return sorted(tuple(row[column].lower() for column in columns) for row in rows)

    assert table("annotations", "status", "shown_next_tokens", "shown_coefficients") == [
        ("counted", "false", "true"),
        ("counted", "true", "false"),
        ("superseded", "false", "false"),
    ]
    assert set(table("keys", "layer", "hand_picked")) == {("", ""), ("0", "true"), ("1", "false")}
    listed = api(admin).get(f"{root}/report/keys/").json()["results"]
    assert [key["hand_picked"] for key in listed] == [True, False]

    study.run.header = {"layers": 3, "versions": {"keylore": "0.1"}}
    study.run.header["options"] = {"keys_per_layer": "4"}
    study.run.save()
    (tmp_path / "study.zip").write_bytes(exported(format="archive"))
    methods = text(import_archive(tmp_path / "study.zip", "study.zip")).methods
    assert methods == text(study).methods
    assert "(mined with 0.1). Of these, 1 was hand-picked and 1 was sampled at random" in methods


def test_a_study_from_release_1_says_what_was_not_recorded():
    study = import_archive(Path(formats.__file__).with_name("study-v1.zip"), "study-v1.zip")
    methods = text(setup.change_settings(study, show_next_tokens=True)).methods
    answers = len(StudyData(study).select().of_real_keys)
    assert f"was not recorded for {answers} of {answers} answers." in methods
    assert "were shown" not in methods


def test_a_file_from_another_tool_is_credited_with_only_what_it_states(tmp_path, annotator):
    run = factories.stored_run(tmp_path, factories.key_records(layers=1, keys=1))
    study = studies.study(run, seed=41)
    studies.submit(studies.key_tasks(study)[0], annotator)
    methods = text(study).methods
    assert "1 feed-forward key of tests/tiny, in layer 0 (counted from 0), with" in methods
    assert "How the keys were chosen was not recorded." in methods
    assert "by another tool, whose file does not say how. The random seed was 41 for" in methods
    assert {fact for _, fact in method_of(run)} == {"Not recorded"}


def test_the_card_and_the_runs_page_state_the_method(admin, pages):
    header = {"ranking": "By lot.", "hook_point": "Midway.", "scored_in": "bfloat16"}
    header |= {"start_token": "START", "start_token_id": 0}
    run = factories.run(1, 3, header=header, dtype="bfloat16")
    run.keys.filter(index=100).update(scored_in="bfloat16")
    study = studies.study(run, state="closed")
    precision = "bfloat16, with the triggers rescored in float32 for 2 of the 3 keys"
    assert f"({precision})" in text(study).methods
    zipped = pages(admin).get(f"/api/v1/studies/{study.pk}/export/?format=huggingface").getvalue()
    card = zipfile.ZipFile(io.BytesIO(zipped)).read("README.md").decode()
    page = pages(admin).get(study.run.get_absolute_url()).text
    for name, fact in (
        ("Precision", precision),
        ("Ranking", "By lot."),
        ("Hook point", "Midway."),
        ("Start token", "START (id 0)"),
    ):
        assert f"| {name} | {fact} |" in card
        assert f"<dt>{name}</dt><dd><bdi>{fact}</bdi>" in page


def test_a_recomputed_text_and_its_table_say_what_they_are_of(annotator, admin):
    run = factories.run(header={"sign": "negative"}, revision="0123456789abcdef")
    study = studies.study(run, keys=[(0, 100), (2, 100)], basis_rule={"syntax": "semantic"})
    for task in studies.key_tasks(study):
        for user in (annotator, admin):
            studies.submit(task, user, studies.pattern("semantic", basis="syntax"))
    exclusions.exclude_key(study, (2, 100), "100% \\input{x} & more", admin)
    name = study.members.get(user=annotator).pseudonym
    made = text(study, rater=name, rule={"syntax": "shallow"}, many_documents=True)
    for fact in (
        "1 feed-forward key of tests/tiny (revision 0123456789ab, float32), in layer 0 of its 3",
        "In all, 1 annotator labelled 1 key",
        f"The shares are from the answers of {name} alone.",
        "Patterns drawn from fewer than 3 documents were left out.",
        "and syntax as shallow, and word class and topic as semantic, which is not the rule that",
    ):
        assert fact in made.methods
    assert r"(“100\% \textbackslash{}input\{x\} \& more”)" in made.latex_text
    for fact in ("lowest-scoring prefixes", "Hand-picked keys: 1 of 1.", "Excluded: 1 key."):
        assert fact in made.latex_table


def test_layers_are_listed_in_ranges():
    assert in_ranges([9, 0, 1, 2, 3, 5, 6]) == "0 to 3, 5, 6 and 9"
