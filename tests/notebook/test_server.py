import pytest

import keylore
from annotate.accounts.tokens import issue_token
from annotate.runs.models import Run
from annotate.studies.models import Study
from tests.support import factories, studies


def test_a_run_is_sent_and_its_study_comes_back_as_a_data_frame(live_server, tmp_path, monkeypatch):
    first = factories.stored_run(tmp_path, model="gpt2")
    run = keylore.load(tmp_path / "made.jsonl")
    assert 'href="https://www.neuronpedia.org/gpt2-small/2/107"' in run[2, 107]._repr_html_()
    monkeypatch.setenv("KEYLORE_TOKEN", issue_token(factories.user("admin", "admin"), "mine")[1])
    server = keylore.Server(f"{live_server.url}/api/v1/")

    sent = server.send(run, name="From a notebook")
    assert (Run.objects.get(pk=sent).name, sent != first.pk) == ("From a notebook", True)
    made = server.call("POST", "studies/", run=sent, name="A study", keys_per_layer=2)
    task = studies.key_tasks(Study.objects.get(pk=made["id"]))[0]
    studies.submit(task, factories.user("rater"), studies.pattern(description="=1+1"))
    with pytest.raises(keylore.UserError, match="Unblind yourself first"):
        server.table(made["id"])
    server.call("POST", f"studies/{made['id']}/unblind/")
    assert server.table(made["id"], "patterns")["description"].tolist() == ["=1+1"]
    assert len(server.table(made["id"])) == 25

    with pytest.raises(keylore.UserError, match=r"answered 400.*table"):
        server.table(made["id"], "lables")
    with pytest.raises(keylore.UserError, match="answered 401") as refusal:
        keylore.Server(live_server.url, "a-wrong-token").table(made["id"])
    assert "a-wrong-token" not in str(refusal.value)
