import subprocess
import sys
from pkgutil import resolve_name

import pytest

import keylore
from tests.interface.describe import LIBRARY
from tests.needs import ROOT


@pytest.mark.parametrize("old_path", LIBRARY)
def test_each_name_of_release_1_is_the_same_object_at_its_old_path(old_path):
    name = old_path.rpartition(".")[2]
    assert name in keylore.__all__
    assert getattr(keylore, name) is resolve_name(old_path)


def test_importing_it_loads_neither_torch_nor_django():
    code = "import sys; from keylore import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).split()
    assert b"keylore" in loaded
    assert not {b"torch", b"transformers", b"django", b"celery"}.intersection(loaded)
