import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.runs.corpora import PREVIEW_SENTENCES, add_corpus
from annotate.runs.models import Corpus
from annotate.storage import files
from mining.corpus import limits
from mining.errors import UserError


def upload(client, name, content, /, **fields):
    data = {"uploads": SimpleUploadedFile(name, content)} | fields
    return client.post("/corpora/new/", data, follow=True)


def stored():
    return [path for path in files.path_of("").rglob("*") if path.is_file()]


def test_an_upload_is_previewed_and_its_text_stays_text(pages, admin):
    text = "Seán wrote <script>alert(1)</script> there. 中文很好。"
    page = upload(pages(admin), "<b>é.txt", text.encode("utf-16")).text
    assert "Seán wrote &lt;script&gt;alert(1)&lt;/script&gt; there." in page
    assert "中文很好。" in page and "2 sentences" in page and "Mine this corpus" in page
    assert "<b>é" not in page


@pytest.mark.parametrize("content", [b"", b" \n\r\n"])
def test_an_empty_corpus_says_so_and_offers_no_mining(pages, admin, content):
    page = upload(pages(admin), "empty.txt", content, name="My text").text
    assert "It cannot be read as it is." in page and "no sentence" in page and "My text" in page
    assert "Mine this corpus" not in page


def test_an_unclear_column_is_chosen_without_uploading_again(pages, admin):
    table = b"left,right\nThe ship sailed north today.,The king wrote a song today.\n"
    client = pages(admin)
    assert "left" in upload(client, "pairs.csv", table).context["corpus"].problem
    corpus = Corpus.objects.get()
    client.post(corpus.get_absolute_url(), {"column": "right"})
    corpus.refresh_from_db()
    assert (corpus.problem, corpus.preview[0]["text"]) == ("", "The king wrote a song today.")


def test_json_is_read_as_plain_text_until_that_is_turned_off(pages, api, admin):
    code, client = '{"text": "The ship sailed."}', pages(admin)
    corpus = upload(client, "a.json", code.encode(), split="records", plain="on").context["corpus"]
    api(admin).patch(f"/api/v1/corpora/{corpus.pk}/", {"name": "Code"}, format="multipart")
    corpus.refresh_from_db()
    assert (corpus.name, corpus.preview[0]["text"]) == ("Code", code)
    client.post(corpus.get_absolute_url(), {"split": "records"})
    corpus.refresh_from_db()
    assert corpus.preview[0]["text"] == "The ship sailed."


def test_a_refused_path_keeps_what_was_typed(pages, admin, tmp_path):
    page = pages(admin).post("/corpora/new/", {"location": str(tmp_path), "name": "My text"}).text
    assert "KEYLORE_ALLOWED_PATHS" in page and 'value="My text"' in page
    assert not Corpus.objects.exists()


def test_a_long_corpus_is_read_only_as_far_as_the_preview_needs(db):
    lines = "\n".join(f"Sentence {n}." for n in range(5000)).encode()
    corpus = add_corpus(uploads=[ContentFile(lines, "long.txt")], options={"split": "lines"})
    assert (len(corpus.preview), corpus.summary["whole"]) == (PREVIEW_SENTENCES, False)
    assert corpus.summary["notes"] == []


def test_files_with_one_name_or_an_odd_name_stay_in_their_folder(db):
    names = ["a.txt", "a.txt", "../../up.txt", ".hidden", "語" * 200 + ".txt", "a\0\\b.txt"]
    uploads = [ContentFile(f"Sentence {n}.".encode(), name) for n, name in enumerate(names)]
    assert add_corpus(uploads=uploads).summary["sentences"] == len(names)
    assert len({path.parent for path in stored()}) == 1


def test_an_upload_past_the_limit_is_refused_with_nothing_kept(db, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 4)
    with pytest.raises(UserError, match="at most"):
        add_corpus(uploads=[ContentFile(b"Five.", "a.txt")])
    assert not stored()


def test_the_api_adds_changes_and_archives(api, admin):
    client = api(admin)
    body = {"files": [SimpleUploadedFile("a.txt", b"One. Two.\n")], "split": "lines"}
    made = client.post("/api/v1/corpora/", body, format="multipart").json()
    assert [row["text"] for row in made["preview"]] == ["One. Two."]
    route = f"/api/v1/corpora/{made['id']}/"
    assert client.patch(route, {"name": "Mine"}).json()["options"]["split"] == "lines"
    assert len(client.patch(route, {"split": "sentences", "archived": True}).json()["preview"]) == 2
    assert client.get("/api/v1/corpora/?archived=false").json()["count"] == 0
    assert client.delete(route).status_code == 405


def test_the_api_refuses_an_empty_corpus_and_keeps_nothing(api, admin):
    body = {"files": [SimpleUploadedFile("a.txt", b"")]}
    response = api(admin).post("/api/v1/corpora/", body, format="multipart")
    assert response.status_code == 400 and "no sentence" in response.json()["detail"]
    assert not stored() and not Corpus.objects.exists()
