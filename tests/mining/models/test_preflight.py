import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file

from mining.errors import PassingError, UserError
from mining.models import loading
from mining.models.loading import load_model
from mining.models.preflight import check_model
from mining.models.spec import ModelSpec
from tests.support.tiny import tiny_model

COMMIT = "c0ffee" * 6 + "c0de"
CONFIGS = {"plain": {"model_type": "gpt2", "n_layer": 3}, "masked": {"model_type": "bert"}}
ERRORS = {"gated": (403, "GatedRepo"), "absent": (404, "RepoNotFound"), "private": (401, "")}


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "roberta"}, "is a masked language model"),
        ({"model_type": "xlm", "architectures": ["XForMaskedLM"]}, "is a masked language model"),
        ({"model_type": "t5", "is_encoder_decoder": True}, "is an encoder-decoder model"),
        ({"model_type": "homemade", "auto_map": {"AutoModel": "x.Y"}}, "needs remote code"),
        ({"model_type": "llama", "quantization_config": {"bits": 4}}, "is quantised"),
        ({"model_type": "llama"}, "has no weights"),
        ({}, "is not a transformers model"),
    ],
)
def test_a_model_is_refused_by_name_from_its_config_alone(tmp_path, config, reason):
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(UserError, match=f"{tmp_path.name}” {reason}"):
        check_model(ModelSpec(str(tmp_path)))


def test_pickled_weights_need_an_admins_leave(tmp_path):
    safe = tiny_model(tmp_path) / "model.safetensors"
    torch.save(load_file(safe), tmp_path / "pytorch_model.bin")
    safe.unlink()
    with pytest.raises(UserError, match=r"only pickled weights.*--allow-pickle"):
        load_model(ModelSpec(str(tmp_path)))
    assert len(load_model(ModelSpec(str(tmp_path), allow_pickle=True)).blocks) == 2


def test_a_config_cannot_swap_pickled_weights_in_for_safe_ones(tmp_path):
    config = {"model_type": "gpt2", "transformers_weights": "adapter_model.bin"}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(UserError, match="pickled weights"):
        check_model(ModelSpec(str(tmp_path)))


def test_damaged_weights_are_named(tmp_path):
    weights = tiny_model(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"The weights of .* could not be loaded") as caught:
        load_model(ModelSpec(str(tmp_path)))
    assert not isinstance(caught.value, PassingError)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hugging Face Hub on loopback. Yields the files that were downloaded."""
    downloaded = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, name, _, revision, file = self.path.split("/", 5)
            status, code = ERRORS.get(name) or ERRORS.get(file, (200, ""))
            if status == 200 and revision not in ("main", COMMIT):
                status, code = 404, "RevisionNotFound"
            body = json.dumps(CONFIGS.get(name)).encode()
            self.send_response(status)
            headers = {"X-Error-Code": code, "X-Repo-Commit": COMMIT, "ETag": f'"{name}"'}
            for header, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(header, value)
            self.end_headers()
            if self.command == "GET":
                downloaded.append(file)
                self.wfile.write(body)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        there = {"endpoint": f"http://127.0.0.1:{server.server_port}"}
        cache, anonymous = {"cache_dir": tmp_path}, {"token": False}
        for name, settings in {
            "hf_hub_download": there | cache | anonymous,
            "hf_hub_url": there,
            "get_hf_file_metadata": anonymous,
            "try_to_load_from_cache": cache,
        }.items():
            redirected = partial(getattr(huggingface_hub, name), **settings)
            monkeypatch.setattr(huggingface_hub, name, redirected)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield downloaded
        server.shutdown()


def test_a_repository_is_checked_and_pinned_before_its_weights_are_downloaded(hub):
    info = check_model(ModelSpec("lab/plain"))
    assert (info.spec.revision, info.layers, hub) == (COMMIT, 3, ["config.json"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (ModelSpec("lab/gated"), "“lab/gated” is gated.*HF_TOKEN"),
        (ModelSpec("lab/absent"), "“lab/absent” was not found.*HF_TOKEN"),
        (ModelSpec("lab/private"), "“lab/private” was not found.*HF_TOKEN"),
        (ModelSpec("lab/masked"), "“lab/masked” is a masked language model"),
        (ModelSpec("lab/plain", revision="v9"), "no such revision"),
        (ModelSpec("not a name"), "neither a folder nor a Hugging Face id"),
    ],
)
def test_a_repository_that_cannot_be_used_is_explained(hub, spec, message):
    with pytest.raises(UserError, match=message) as caught:
        check_model(spec)
    assert set(hub) <= {"config.json"} and not isinstance(caught.value, PassingError)


@pytest.mark.parametrize("status", [429, 500, 503])
@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer_config.json"])
def test_a_hub_that_fails_for_a_moment_is_worth_another_try(hub, monkeypatch, status, file):
    monkeypatch.setitem(ERRORS, file, (status, ""))
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(PassingError, match=rf"could not be reached \({status}\)"):
        load_model(ModelSpec("lab/plain"))


def test_weights_that_did_not_arrive_are_worth_another_try(hub, monkeypatch):
    def lacking(*_, **__):
        raise OSError("lab/plain does not appear to have a file named model.safetensors.")

    monkeypatch.setattr(loading, "_tokenizer", lambda info: None)
    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", lacking)
    with pytest.raises(PassingError, match=r"The weights of .* Hub can be reached"):
        load_model(ModelSpec("lab/plain"))
