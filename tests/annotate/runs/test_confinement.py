import pytest

from annotate.runs.confinement import confine_corpus, confine_model
from annotate.runs.corpora import add_corpus
from mining.errors import UserError


@pytest.fixture
def outside(allowed):
    """Its name starts as the allowed folder's does."""
    folder = allowed.with_name("allowed-not")
    folder.mkdir()
    (folder / "private.txt").write_text("A private sentence.", encoding="utf-8")
    return folder


@pytest.mark.parametrize("confine", [confine_corpus, confine_model])
def test_no_spelling_leads_outside(confine, allowed, outside, monkeypatch):
    (allowed / "link").symlink_to(outside)
    monkeypatch.setenv("HOME", str(outside))
    for name in (outside, f"{allowed}/../{outside.name}", f"../{outside.name}", "link", "~", ".."):
        with pytest.raises(UserError, match="outside the folders"):
            confine(str(name))


def test_a_refusal_does_not_tell_what_exists(outside):
    def refusal(name):
        with pytest.raises(UserError) as caught:
            confine_corpus(str(outside / name))
        return str(caught.value).replace(name, "")

    assert refusal("private.txt") == refusal("absent.txt")


def test_with_no_folder_named_paths_are_off_and_ids_are_not(tmp_path):
    with pytest.raises(UserError, match="KEYLORE_ALLOWED_PATHS"):
        confine_model(str(tmp_path))
    assert confine_model(" owner/name ") == "owner/name"
    assert confine_corpus("hf:owner/name") == "hf:owner/name"


def test_a_relative_name_is_read_from_the_first_folder(allowed, model_folder):
    folder = model_folder("tuned")
    assert confine_model("tuned") == confine_model("./tuned") == str(folder)
    assert confine_corpus("tuned/config.json") == str(folder / "config.json")


def test_an_id_is_not_read_as_a_folder_where_the_server_was_started(outside, monkeypatch):
    monkeypatch.chdir(outside.parent)
    with pytest.raises(UserError, match="outside the folders"):
        confine_model(outside.name)


def test_a_link_inside_a_folder_of_text_is_not_followed_out(db, allowed, outside):
    (allowed / "open.txt").write_text("An open sentence.", encoding="utf-8")
    (allowed / "link.txt").symlink_to(outside / "private.txt")
    assert [row["text"] for row in add_corpus(location=".").preview] == ["An open sentence."]


def test_the_installation_s_own_secrets_are_no_corpus(allowed, settings):
    settings.KEYLORE_HOME = allowed / "home"
    settings.KEYLORE_HOME.mkdir()
    for name in ("secret_key", "keylore.sqlite3-wal", "text.txt"):
        (settings.KEYLORE_HOME / name).write_text("Words.", encoding="utf-8")
    for name in (".", "home", "home/secret_key", "home/keylore.sqlite3-wal"):
        with pytest.raises(UserError, match="own database or key"):
            confine_corpus(name)
    assert confine_corpus("home/text.txt")


@pytest.mark.parametrize("confine", [confine_corpus, confine_model])
@pytest.mark.parametrize("name", ["./a\0b", "./" + "x" * 5000, "~no-such-user/x", "./absent"])
def test_odd_names_get_a_message(confine, allowed, name):
    with pytest.raises(UserError):
        confine(name)
