import os
import subprocess
import sys
import threading

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file
from transformers import modeling_utils

from mining.models import loading
from mining.models.hub import tokenizer_is_cached
from mining.models.loading import load_in_float32, load_model
from mining.models.memory import main_memory
from mining.models.spec import ModelSpec
from tests.needs import ROOT
from tests.support.network import reaching_only
from tests.support.tiny import tiny_model

COMMIT = "c0ffee" * 6 + "c0de"
ABSENT = (
    *("added_tokens.json", "special_tokens_map.json", "chat_template.jinja", "tokenizer.model"),
    *("adapter_config.json", "model.safetensors.index.json", "custom_generate/generate.py"),
)


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The snapshot of lab/tiny, in a cache as a first load leaves it. Any request fails."""
    repository = tmp_path / "models--lab--tiny"
    for name in ABSENT:
        (absent := repository / ".no_exist" / COMMIT / name).parent.mkdir(
            parents=True, exist_ok=True
        )
        absent.touch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    refuse = lambda request, **_: pytest.fail(f"asked for {request.url}")  # noqa: E731
    monkeypatch.setattr(huggingface_hub.get_session(), "send", refuse)
    with reaching_only():
        yield tiny_model(repository / "snapshots" / COMMIT)
    loading.unload_model()


def test_a_cached_model_loads_without_asking_the_hub(cached):
    model = load_model(ModelSpec("lab/tiny", COMMIT))
    assert (len(model.blocks), model.start, len(model.tokenizer)) == (2, [0], 384)


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json"])
def test_a_half_downloaded_tokenizer_is_not_taken_from_the_cache(cached, name):
    assert tokenizer_is_cached("lab/tiny", COMMIT)
    (cached / name).unlink()
    assert not tokenizer_is_cached("lab/tiny", COMMIT)


def test_loading_pickled_weights_asks_no_bot_to_convert_them(cached, monkeypatch):
    torch.save(load_file(cached / "model.safetensors"), cached / "pytorch_model.bin")
    (cached / "model.safetensors").rename(
        cached.parents[1] / ".no_exist" / COMMIT / "model.safetensors"
    )
    started = []
    monkeypatch.setattr(modeling_utils, "has_file", lambda *_, **__: False)
    monkeypatch.setattr(modeling_utils, "auto_conversion", lambda name, **_: started.append(name))
    assert load_model(ModelSpec("lab/tiny", COMMIT, allow_pickle=True)).blocks
    for thread in threading.enumerate():
        if "conversion" in thread.name:
            thread.join()
    assert not started


def test_the_library_alone_sends_no_telemetry():
    script = "import mining, huggingface_hub.constants as c; print(c.HF_HUB_DISABLE_TELEMETRY)"
    bare = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k and k != "DO_NOT_TRACK"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=bare, cwd=ROOT)
    assert printed.strip() == b"True"


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/slurm/job/step\n", "slurm/job/memory.max"),
        ("0::/\n", "memory.max"),
        ("5:cpu:/other\n4:memory:/job/step\n0::/\n", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_control_group_limits_main_memory(tmp_path, groups, file):
    whole = main_memory(tmp_path)
    assert whole > 2**28
    for name, text in {"proc/self/cgroup": groups, f"sys/fs/cgroup/{file}": "max\n"}.items():
        (path := tmp_path / name).parent.mkdir(parents=True)
        path.write_text(text, encoding="utf-8")
    assert main_memory(tmp_path) == whole
    path.write_text("1000000\n", encoding="utf-8")
    assert main_memory(tmp_path) == 1_000_000


def test_a_float32_twin_that_would_outgrow_main_memory_is_not_loaded(tmp_path, monkeypatch):
    spec = ModelSpec(str(tiny_model(tmp_path)), dtype="bfloat16", device="cpu")
    size = 4 * load_model(spec).model.num_parameters()
    monkeypatch.setattr(loading, "main_memory", lambda: 1.24 * size)
    assert load_in_float32(spec) is None
    monkeypatch.setattr(loading, "main_memory", lambda: 1.26 * size)
    assert load_in_float32(spec).dtype == torch.float32


def test_a_float32_twin_goes_straight_to_a_gpu_and_is_tried_once(tmp_path, monkeypatch):
    spec, maps = ModelSpec(str(tiny_model(tmp_path)), dtype="bfloat16", device="cuda:1"), []

    def too_large(name, device_map, **others):
        maps.append(device_map)
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(loading, "main_memory", lambda: 0)
    monkeypatch.setattr(loading, "resolve_device", torch.device)
    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", too_large)
    assert load_in_float32(spec) is load_in_float32(spec) is None
    assert maps == [torch.device("cuda:1")]


def test_a_model_that_its_device_map_offloads_does_not_fit(tmp_path, monkeypatch):
    real = loading.AutoModelForCausalLM.from_pretrained

    def offloading(name, **settings):
        model, report = real(name, **settings | {"device_map": None})
        if settings["dtype"] == torch.float32:
            model.transformer.h[-1].to("meta")
        return model, report

    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", offloading)
    spec = ModelSpec(str(tiny_model(tmp_path)), dtype="bfloat16", device_map="auto")
    assert load_model(spec).blocks
    assert load_in_float32(spec) is None
