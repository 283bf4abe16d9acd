"""The product's own settings, as a new process reads them from the environment."""

import os
import stat
import subprocess
import sys

import pytest

from annotate.cli import children
from annotate.home import secret_key
from tests.needs import ROOT


@pytest.fixture
def keylore(tmp_path):
    def run(*arguments, **settings):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("KEYLORE_", "DJANGO_"))
        }
        environment = inherited | {"KEYLORE_HOME": str(tmp_path / "home")} | settings
        command = [sys.executable, "-m", "annotate", *arguments]
        return subprocess.run(
            command, env=environment, cwd=ROOT, capture_output=True, text=True, encoding="utf-8"
        )

    return run


def test_the_deployment_check_is_clean_with_a_public_address(keylore):
    done = keylore(
        *("manage", "check", "--deploy", "--fail-level", "WARNING"),
        KEYLORE_PUBLIC_URL="https://keylore.example.org/",
    )
    assert done.returncode == 0, done.stderr


def test_the_web_process_has_no_debug_no_telemetry_and_no_torch(keylore):
    script = (
        "import os, sys, annotate.wsgi, annotate.urls, annotate.cli.demo\n"
        "from django.conf import settings\n"
        "print(settings.DEBUG, os.environ['HF_HUB_DISABLE_TELEMETRY'])\n"
        "print(sorted({'torch', 'transformers', 'scipy.stats'} & set(sys.modules)))"
    )
    done = keylore("manage", "shell", "--no-imports", "--command", script)
    assert done.stdout.splitlines() == ["False 1", "[]"], done.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KEYLORE_PUBLIC_URL", "keylore.example.org"),
        ("DATABASE_URL", "localhost/keylore"),
        ("KEYLORE_LEASE_SECONDS", "soon"),
        ("KEYLORE_TIME_ZONE", "Middle/Earth"),
        ("KEYLORE_LOG_LEVEL", "loud"),
    ],
)
def test_a_wrong_setting_is_named(keylore, name, value):
    done = keylore("manage", "check", **{name: value})
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: {name} ")


def test_the_secret_key_is_private_stable_and_each_installations_own(tmp_path):
    (other := tmp_path / "other").mkdir()
    key = secret_key(tmp_path)
    assert len(key) >= 50
    assert key == secret_key(tmp_path) != secret_key(other)
    assert stat.S_IMODE((tmp_path / "secret_key").stat().st_mode) == 0o600


def test_a_server_s_workers_do_not_put_installed_packages_before_python_s_own(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "mine")
    assert children._import_path() == f"mine{os.pathsep}{ROOT}"
    monkeypatch.setattr(children.sysconfig, "get_path", lambda _: str(ROOT))
    assert children._import_path() == "mine"


def test_help_loads_no_slow_library():
    script = "import sys, annotate.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, text=True, encoding="utf-8"
    ).split()
    assert not {"django", "torch", "numpy", "pyarrow", "celery", "pydantic"} & set(loaded)


def test_the_migrations_match_the_models(db):
    from django.core.management import call_command

    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
