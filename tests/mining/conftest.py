import pytest

from mining.models import loading
from tests.support.devices import DEVICE


@pytest.fixture(scope="package", autouse=True)
def device_under_test():
    """KEYLORE_TEST_DEVICE stands in for `auto`."""
    real = loading.resolve_device
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            loading, "resolve_device", lambda name: real(DEVICE if name == "auto" else name)
        )
        yield
