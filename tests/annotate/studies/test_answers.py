import random

from annotate.studies.answers import counted_answers, final_answers, study_answers
from tests.support import factories, studies
from tests.support.studies import pattern, submit


def statuses(study):
    return [answer.status for answer in study_answers(study)]


def test_the_first_people_count_and_a_revision_keeps_its_place(people):
    study = studies.study()
    task = studies.key_tasks(study)[0]
    for user in people[:3]:
        submit(task, user, pattern())
    submit(task, people[0], pattern("semantic", [4, 5, 6], "Revised"))
    assert statuses(study) == ["superseded", "counted", "surplus", "counted"]
    assert counted_answers(study)[task.pk][1].patterns == [("Revised", "semantic", "", [4, 5, 6])]


def test_later_model_and_practice_answers_take_no_place(people):
    study = studies.study(annotators_per_key=1)
    task = studies.key_tasks(study)[0]
    submit(study.practice_keys.first().task, people[1])
    submit(task, factories.user("model1", is_model=True))
    submit(task, people[0], unblinded=True)
    submit(task, people[1])
    submit(task, people[1], pattern(), unblinded=True)
    assert statuses(study) == ["practice", "model", "later", "counted", "later"]


def test_a_skip_is_not_an_answer(people):
    study = studies.study()
    studies.skip(studies.key_tasks(study)[0], people[0])
    assert study_answers(study) == []


def test_the_latest_adjudication_stands(admin):
    study = studies.study()
    first, second = studies.key_tasks(study)[:2]
    studies.adjudicate(first, admin, pattern())
    studies.adjudicate(first, admin)
    studies.adjudicate(second, admin, pattern("semantic"))
    finals = final_answers(study)
    assert finals[first.pk].patterns == []
    assert [found.kind for found in finals[second.pk].patterns] == ["semantic"]
    assert list(final_answers(study, [second.pk])) == [second.pk]


def test_random_histories_agree_with_the_plain_rule(people, django_assert_num_queries):
    rng = random.Random(1)
    study = studies.study(overlap_share=0.5)
    tasks = studies.key_tasks(study)
    raters = [*people, factories.user("model1", is_model=True)]
    history = []
    for _ in range(90):
        task, user, late = rng.choice(tasks), rng.choice(raters), rng.random() < 0.2
        history.append((task, user, late, submit(task, user, pattern(), unblinded=late).pk))
    expected = set()
    for task in tasks:
        blind = [(u, pk) for t, u, late, pk in history if t == task and not (late or u.is_model)]
        # A dict keeps each person's first place and their last value.
        expected |= set(list(dict(blind).values())[: task.wanted])
    with django_assert_num_queries(2):
        answers = study_answers(study)
    assert {answer.id for answer in answers if answer.status == "counted"} == expected
    assert len(answers) == 90
