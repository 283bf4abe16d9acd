import pytest
from huggingface_hub import constants

from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.preflight import check_model
from tests.mining.corpus.test_hub import COMMIT, FILES, hub  # noqa: F401
from tests.support.dictionaries import sparsify_dictionary, weights


@pytest.fixture
def published(hub, tmp_path, monkeypatch):  # noqa: F811
    folder = tmp_path / "published"
    for layer in (0, 1):
        sparsify_dictionary(folder / f"h.{layer}.mlp", weights(layer), transcode=None)
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("*/*")}
    monkeypatch.setitem(FILES, "lab/saes", files)
    return folder


def test_an_id_is_pinned_before_any_weights_are_fetched(gpt2, published, hub, monkeypatch):  # noqa: F811
    def pinned(name):
        return check_model(gpt2.spec(name)).spec.dictionaries

    both = pinned("lab/saes")
    assert [(one.layer, one.revision) for one in both] == [(0, COMMIT), (1, COMMIT)]
    assert [one.digest for one in both] == [one.digest for one in pinned(published)]
    assert hub.fetched == {"h.0.mlp/cfg.json", "h.1.mlp/cfg.json"}

    assert list(load_model(gpt2.spec(f"lab/saes/h.1.mlp@{COMMIT}")).units) == [1]
    assert "h.0.mlp/sae.safetensors" not in hub.fetched
    for name in ("lab/none", "lab/saes/h.7"):
        with pytest.raises(UserError, match="was not found on the Hugging Face Hub"):
            pinned(name)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert pinned("lab/saes/h.1.mlp") == both[1:]
