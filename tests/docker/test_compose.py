"""The image and the Compose file, as far as they can be checked with no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from tests.needs import ROOT, missing
from tests.support.processes import Installation
from tests.support.servers import Postgres, Redis, wait_for
from tests.support.tiny import tiny_model, tiny_sentences

DOCKER = ROOT / "docker"
PASSWORDS = {"POSTGRES_PASSWORD": "first0test0word", "REDIS_PASSWORD": "second0test0word"}


def instructions(name):
    """The arguments of each of the Dockerfile's instructions called `name`."""
    text = (DOCKER / "Dockerfile").read_text(encoding="utf-8").replace("\\\n", " ")
    return re.findall(rf"^{name} (.*)", text, re.MULTILINE)


@pytest.fixture(scope="module")
def compose():
    """`compose(**variables)` runs `config` on the example's settings and those variables."""
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]) and not _run([*program, "version"]).returncode:
            break
    else:
        missing("Docker Compose")
    files = ["--file", DOCKER / "compose.yaml", "--env-file", DOCKER / "example.env"]
    return lambda *flags, **variables: _run([*program, *files, *flags, "config"], **variables)


@pytest.fixture(scope="module")
def services(compose):
    return services_of(compose("--profile", "gpu", KEYLORE_GPU="3", **PASSWORDS))


def _run(command, **variables):
    environment = {name: os.environ.get(name, "") for name in ("PATH", "HOME")} | variables
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, encoding="utf-8"
    )


def services_of(result):
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


@pytest.mark.parametrize("name", PASSWORDS)
def test_there_is_no_default_password(compose, name):
    refused = compose(**{other: word for other, word in PASSWORDS.items() if other != name})
    assert refused.returncode != 0
    assert "set it in docker/.env" in refused.stderr


def test_only_the_web_server_is_published_and_only_on_loopback(services):
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    [port] = services["web"]["ports"]
    assert "127.0.0.1" in str(port)


def test_the_gpu_worker_is_a_worker_with_one_gpu_in_a_profile(services):
    worker = services["gpu-worker"]
    assert [name for name, service in services.items() if "profiles" in service] == ["gpu-worker"]
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"] == ["3"]
    for part in ("image", "environment", "volumes"):
        assert worker[part] == services["worker"][part] == services["web"][part]


def test_the_image_is_not_root_and_keeps_its_state_in_volumes(services):
    assert instructions("USER") == ["1000:1000"]
    settings = dict(pair.split("=") for line in instructions("ENV") for pair in line.split())
    mounted = json.dumps(services["web"]["volumes"])
    for name in ("KEYLORE_HOME", "KEYLORE_FILES", "HF_HOME"):
        assert settings[name] in mounted
        assert settings[name] in instructions("RUN")[-1].split()


def test_torch_compiles_nothing_in_an_image_with_no_compiler():
    assert "TORCH_DISABLE_NATIVE_JIT=1" in instructions("ENV")


def test_all_that_the_image_copies_is_sent_to_the_builder():
    copied = {name for line in instructions("COPY") for name in line.split()[:-1]}
    sent = set(
        re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(encoding="utf-8"), re.MULTILINE)
    )
    assert copied == sent
    assert all((ROOT / name).exists() for name in copied)


@pytest.mark.processes
def test_the_services_commands_mine_a_run_and_the_health_check_follows_the_database(
    compose, tmp_path
):
    """Only addresses and folders differ from those in the files."""
    assert instructions("ENTRYPOINT") == ['["keylore"]']
    lab = Installation(tmp_path, forked=("worker",))
    with Postgres(fsync=False) as postgres, Redis() as redis, lab:
        services = services_of(
            compose(POSTGRES_PASSWORD=postgres.password, REDIS_PASSWORD=redis.password)
        )
        database = urlsplit(postgres.new_database()).path
        here = {
            "@postgres:5432/keylore": f"@127.0.0.1:{postgres.port}{database}",
            "@redis:6379": f"@127.0.0.1:{redis.port}",
            "/inputs": str(tmp_path),
            "0.0.0.0": "127.0.0.1",
            "8000": str(lab.port),
        }

        places = "|".join(map(re.escape, here))

        def local(text):
            # A random password may hold the port's digits.
            return re.sub(f"({places})(?![0-9a-f]*@)", lambda found: here[found[0]], text)

        def start(name):
            settings = {key: local(value) for key, value in services[name]["environment"].items()}
            folders = {"KEYLORE_HOME": tmp_path / name, "KEYLORE_FILES": tmp_path / "files"}
            return lab.start(*map(local, services[name]["command"]), **settings, **folders)

        program, *check = json.loads(instructions("HEALTHCHECK")[0].partition(" CMD ")[2])
        assert program == "python"

        def health():
            return _run([sys.executable, *map(local, check)]).returncode

        assert health() == 1
        web = lab._server = start("web")
        worker, probes = start("worker"), start("probes")
        web.says("Ctrl-C stops it")
        assert health() == 0
        admin = lab.admin()
        run = admin.queue_run(tiny_model(tmp_path / "model"), tiny_sentences(60))
        admin.finished(run)
        assert admin.call("POST", "studies/", run=run)["state"] == "open"
        probes.says("takes probes on cpu")

        postgres.stop()
        assert health() == 1
        postgres.start()
        wait_for(lambda: health() == 0, "the health check to pass again", pause=0.5)
        for process in (web, worker, probes):
            process.terminate()
        assert [process.wait(60) for process in (web, worker, probes)] == [0, 0, 0]
