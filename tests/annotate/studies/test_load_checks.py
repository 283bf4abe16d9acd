"""The load benchmark's checks notice what they look for."""

from benchmarks.load import Annotator, find_faults
from tests.support import studies
from tests.support.studies import pattern, submit


def test_lost_answers_lost_drafts_and_overfilled_keys_are_found(study, people):
    first, second = studies.key_tasks(study)[:2]
    answer = submit(first, people[0], *[pattern(description="Sent")] * 3)
    draft = studies.assignment(
        second, people[0], draft={"patterns": [pattern(description="Typed")]}
    )
    person = Annotator("annotator1", 0, "", answers={str(answer.assignment): "Sent"})
    person.draft = str(draft), "Typed"
    for user in people[1:3]:
        submit(first, user)
    assert not any(find_faults(study, [person]).values())

    answer.patterns.first().delete()
    person.draft = str(draft), "Typed later"
    submit(first, people[3])
    assert find_faults(study, [person]) == {
        "failed_requests": 0,
        "answers_lost_or_doubled": 1,
        "drafts_lost": 1,
        "keys_overfilled": 1,
    }
