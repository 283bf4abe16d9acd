import threading

import pytest
import torch

from mining.forward.lanes import lane_count
from mining.models.hooks import hooked, on_input
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from tests.mining.triggers.plain import Plain
from tests.mining.triggers.runs import mine
from tests.support.tiny import tiny_model, tiny_sentences

TEXTS = tiny_sentences(40) + tiny_sentences(10)


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr("tests.mining.triggers.runs.DEVICE", "cpu")
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2, "the caller's threads are given back"


def on_each_pass(folder, function):
    model = load_model(ModelSpec(str(folder), device="cpu"))
    return hooked([on_input(model.blocks[-1].up, function)])


@pytest.mark.parametrize("family", ["gpt2", "mistral"])
def test_batches_that_run_side_by_side_equal_a_plain_pass(tmp_path, family):
    """Mistral's window leaves long sentences to be run in turn afterwards."""
    folder, threads = tiny_model(tmp_path / "model", family), set()

    def note(_):
        threads.add((threading.current_thread().name, torch.get_num_threads()))

    with on_each_pass(folder, note):
        store = mine(tmp_path, folder, TEXTS, keys_per_layer="all", batch=12)

    assert {("keylore-lane_0", 1), ("keylore-lane_1", 1)} <= threads
    Plain(folder).check(store, TEXTS)


@pytest.mark.parametrize("family", ["gpt2", "llama", "gemma2"])
def test_sentences_too_long_to_pack_equal_a_plain_pass(tmp_path, monkeypatch, family):
    """Gemma 2 caps its logits, and has sentences on both sides of its window too."""
    monkeypatch.setattr("mining.forward.batches._LONGEST_PACKED", 5)
    folder, texts = tiny_model(tmp_path / "model", family), TEXTS[:20]
    plain = Plain(folder)
    assert {(len(plain.ids(text)) + 1 > 5) + (len(plain.ids(text)) + 1 > 8) for text in texts} == {
        0,
        1,
        2,
    }
    plain.check(mine(tmp_path, folder, texts, batch=30), texts)


def test_a_lane_that_runs_out_of_memory_loses_and_repeats_nothing(tmp_path):
    folder, passes = tiny_model(tmp_path / "model"), []

    def allocate(_):
        passes.append(None)
        if len(passes) == 4:
            raise torch.OutOfMemoryError("out of memory")

    with on_each_pass(folder, allocate):
        store = mine(tmp_path, folder, TEXTS, batch=40)

    Plain(folder).check(store, TEXTS)
    shares = [key.active_share for key in mine(tmp_path, folder, TEXTS).summaries()]
    assert [key.active_share for key in store.summaries()] == shares


def test_another_fault_in_a_lane_is_raised_and_leaves_no_thread(tmp_path):
    folder = tiny_model(tmp_path / "model")
    with on_each_pass(folder, lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        mine(tmp_path, folder, TEXTS, batch=40)
    assert not [each for each in threading.enumerate() if each.name.startswith("keylore-lane")]


@pytest.mark.parametrize(("threads", "count"), [(1, 1), (2, 2), (6, 3), (7, 1), (16, 4)])
def test_lanes_leave_no_thread_idle(monkeypatch, threads, count):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: threads)
        assert (lane_count(torch.device("cpu")), lane_count(torch.device("cuda"))) == (count, 1)
