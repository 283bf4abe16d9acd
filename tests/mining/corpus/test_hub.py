"""Against a stand-in for the Hub on loopback, through the real `huggingface_hub` client."""

import hashlib
import io
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath
from socketserver import ThreadingTCPServer
from urllib.parse import unquote

import pyarrow
import pyarrow.parquet
import pytest
from huggingface_hub import close_session, constants

from mining.errors import PassingError, UserError
from tests.support.network import reaching_only

COMMIT = "a" * 40


def parquet(*lines):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": lines}), out)
    return out.getvalue()


def declared(name):
    splits = [{"split": split, "path": f"{name}/{split}-*"} for split in ("test", "train")]
    return {"config_name": name, "data_files": splits}


CARDS = {
    "Salesforce/wikitext": {"configs": [declared("small"), declared("wikitext-103-raw-v1")]},
    "lab/folders": {
        "configs": [
            {"config_name": "a", "data_dir": "a", "data_files": "./x.txt"},
            {"config_name": "b", "data_dir": "b", "default": True},
        ]
    },
    "lab/outside": {"configs": [{"config_name": "default", "data_files": "../plain/*"}]},
    "lab/odd": {"configs": [{"data_files": "*"}]},
}
FILES = {
    "Salesforce/wikitext": {
        "README.md": b"About.",
        "small/train-0.parquet": parquet("Small."),
        "wikitext-103-raw-v1/test-0.parquet": parquet("Held out."),
        "wikitext-103-raw-v1/train-0.parquet": parquet(
            "", " = Harbour = \n", "", " It sold 3 @.@ 87 million . It fell . \n"
        ),
        "wikitext-103-raw-v1/train-1.parquet": parquet(" = Tide = \n", " It rose . \n"),
    },
    "lab/plain": {"data/train.csv": b"text\nLearn.\n", "data/dev.jsonl": b'{"text": "Check."}'},
    # As TinyStories is: the shards are the split, and the rest are other editions.
    "lab/stories": {
        "Stories-train.txt": b"Old.",
        "data/train-00000-of-00001-2d5a.parquet": parquet("Sharded."),
    },
    "lab/twice": {"train.csv": b"text\nAgain.\n", "train.parquet": parquet("Once.")},
    "lab/folders": {"a/x.txt": b"First.", "b/x.txt": b"Second.", "b/LICENSE.txt": b"Terms."},
    "lab/many": {f"train/{n:04}.md": b"" for n in range(1100)} | {"train/z.txt": b"Last."},
    "lab/outside": {"train.txt": b"Unnamed."},
    "lab/odd": {"train.txt": b"Unnamed."},
    "lab/script": {"script.py": b""},
    "lab/gated": {"train.txt": b"Hidden."},
}


def tree(files, folder, recursive):
    entries = {}
    for file in map(PurePosixPath, files):
        for path in [file, *file.parents[:-1]]:
            if PurePosixPath(folder) in (path.parents if recursive else [path.parent]):
                kind = "file" if path == file else "directory"
                entries[path] = {"type": kind, "path": str(path), "oid": COMMIT, "size": 1}
                if path.suffix == ".safetensors":
                    digest = hashlib.sha256(files[str(path)]).hexdigest()
                    entries[path]["lfs"] = {"oid": digest, "size": 1, "pointerSize": 1}
    return list(entries.values())


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0].removeprefix("/api")
        path = path.removeprefix("/datasets").removeprefix("/models").removeprefix("/")
        name, _, file = path.partition(f"/resolve/{COMMIT}/")
        name = name.removesuffix(f"/revision/{COMMIT}")
        name, listing, folder = name.partition(f"/tree/{COMMIT}")
        status, headers, body = 200, {}, b""
        if name not in FILES:
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif listing:
            recursive = "recursive=true" in self.path.lower()
            if entries := tree(FILES[name], unquote(folder).strip("/"), recursive):
                body = json.dumps(entries).encode()
            else:
                status, headers = 404, {"X-Error-Code": "EntryNotFound"}
        elif not file:
            siblings = [{"rfilename": file} for file in FILES[name]][:1000]
            about = {"id": name, "sha": COMMIT, "siblings": siblings, "cardData": CARDS.get(name)}
            body = json.dumps(about).encode()
        elif name == "lab/gated":
            status, headers = 403, {"X-Error-Code": "GatedRepo"}
        elif file not in FILES[name]:
            status, headers = 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}
        else:
            body = FILES[name][file]
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
            self.server.fetched.add(file)
        self.send_response(status)
        for header, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def point_at(host, port, monkeypatch):
    address = f"http://{host}:{port}"
    # The library builds this template from its endpoint once, on import.
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    # Not an `HTTPServer`, which looks up its own name.
    with ThreadingTCPServer(("127.0.0.1", 0), Hub) as server, reaching_only(server.server_address):
        server.fetched = set()
        point_at(*server.server_address, monkeypatch)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        # Xet downloads are compiled code, which the guard cannot see.
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        close_session()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        close_session()
        server.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_request_that_misses_the_stand_in_is_stopped(read, hub, monkeypatch, host):
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        point_at(host, other.getsockname()[1], monkeypatch)
        with pytest.raises(pytest.fail.Exception, match="getaddrinfo"):  # noqa: SIM117
            with reaching_only(hub.server_address):
                read.sources(["hf:lab/plain"])
        with pytest.raises(pytest.fail.Exception, match="connect"):  # noqa: SIM117
            with (
                reaching_only(hub.server_address),
                socket.socket() as bare,
                suppress(BaseException),
            ):
                bare.connect(other.getsockname())
        with pytest.raises(BlockingIOError):
            other.accept()


def test_the_preset_reads_wikitexts_training_split_as_articles(read):
    assert read.sources(["wikitext-103"]) == [
        "It sold 3 @.@ 87 million .",
        "It fell .",
        "It rose .",
    ]
    assert [sentence.document for sentence in read.sentences] == ["Harbour", "Harbour", "Tide"]
    assert read.summary.as_dict()["data_sets"] == {"Salesforce/wikitext": COMMIT}


def test_only_the_files_that_are_read_are_fetched(read, hub):
    read.sources(["wikitext-103"], max_sentences=1)
    assert hub.fetched == {"wikitext-103-raw-v1/train-0.parquet"}


@pytest.mark.parametrize(
    ("source", "sentence"),
    [
        ("hf:Salesforce/wikitext:small", "Small."),
        ("hf:Salesforce/wikitext:wikitext-103-raw-v1:test", "Held out."),
        ("hf:lab/plain", "Learn."),
        ("hf:lab/plain::validation", "Check."),
        ("hf:lab/stories", "Sharded."),
        ("hf:lab/twice", "Once."),
        ("hf:lab/folders", "Second."),
        ("hf:lab/folders:a", "First."),
        ("hf:lab/many", "Last."),
    ],
)
def test_configurations_and_splits_are_found(read, source, sentence):
    assert read.sources([source]) == [sentence]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hf:Salesforce/wikitext", "more than one configuration. Choose from small, wikitext-103"),
        ("hf:lab/plain::test", "no split “test”. Choose from train, validation"),
        ("hf:lab/script", "does not run loading scripts"),
        ("hf:lab/outside", "names files outside it"),
        ("hf:lab/odd", "card of the data set lab/odd cannot be read"),
        ("hf:lab/gated", "is gated.*HF_TOKEN"),
        ("hf:lab/nothing", "no data set lab/nothing.*HF_TOKEN"),
        ("hf:../up", "not a data set's name"),
        ("hf:", "not a data set's name"),
    ],
)
def test_refusals_say_what_to_do(read, source, message):
    with pytest.raises(UserError, match=message):
        read.sources([source])


def test_being_offline_is_explained(read, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(PassingError, match="could not be fetched from the Hugging Face Hub"):
        read.sources(["hf:lab/plain"])
