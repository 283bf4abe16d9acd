from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from annotate.studies import members, setup
from tests.support import factories, studies


def test_anyone_but_a_model_joins_an_open_study(study, people):
    model = factories.user("model1", is_model=True)
    assert list(members.studies_for(people[0])) == [study]
    assert members.join(study, people[0]) == members.join(study, people[0])
    assert not members.studies_for(model)
    members.add_members(study, [model, people[1]])
    assert list(members.studies_for(model)) == [study]
    assert [m.pseudonym for m in study.members.all()] == ["annotator-1", "model-1", "annotator-2"]


def test_a_restricted_study_takes_only_its_members(study, people):
    members.join(study, people[0])
    setup.change_settings(study, open_to_all=False)
    assert list(members.studies_for(people[0])) == [study]
    with pytest.raises(PermissionDenied):
        members.join(study, people[1])


def test_someone_removed_loses_their_claims_and_cannot_walk_back_in(study, people):
    until = timezone.now() + timedelta(minutes=5)
    claim = studies.assignment(studies.key_tasks(study)[0], people[0], reserved_until=until)
    members.remove_member(claim.member)
    claim.refresh_from_db()
    assert claim.reserved_until is None
    with pytest.raises(PermissionDenied):
        members.join(study, people[0])
    assert members.add_members(study, people[:1]) == [claim.member]
