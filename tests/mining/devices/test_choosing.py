import pytest
import torch

from mining.models import loading
from mining.models.loading import resolve_device, unusable_gpu
from mining.models.spec import ModelSpec
from tests.support.devices import gpu_with_an_old_driver
from tests.support.tiny import tiny_model


def test_a_driver_that_is_too_old_is_named_once(caplog):
    with gpu_with_an_old_driver():
        assert resolve_device("auto") == resolve_device("auto") == torch.device("cpu")
        assert caplog.messages == [unusable_gpu()]
    assert "on the CPU" in caplog.text
    assert "too old (found version 12040). Install a driver for CUDA 13.0" in caplog.text


def test_a_machine_with_no_gpu_is_not_warned(caplog):
    with gpu_with_an_old_driver(count=0):
        assert resolve_device("auto") == torch.device("cpu")
    assert not caplog.messages


@pytest.mark.parametrize("device_map", [None, "auto"])
def test_no_kernel_is_fetched_from_the_hub(tmp_path, monkeypatch, device_map):
    real, asked = loading.AutoModelForCausalLM.from_pretrained, []

    def load(name, **settings):
        asked.append(settings.get("use_kernels"))
        return real(name, **settings)

    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", load)
    model = loading.load_model(ModelSpec(str(tiny_model(tmp_path)), device_map=device_map))
    assert (asked, model.model.use_kernels) == ([False], False)
