import pytest

from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Queue
from tests.support.devices import gpu_with_an_old_driver

FORMS = ("/runs/new/", "/jobs/new/values/")


def test_the_forms_say_what_a_job_would_run_on(pages, admin):
    assert all("No worker is running" in pages(admin).get(form).text for form in FORMS)
    for device in ("cuda:0", "cpu", "cuda:0", "auto"):
        Labourer(Queue.JOBS, device).beat()
    Labourer(Queue.PROBES, "cuda:1").beat()
    said = "Workers: 1 starting; 1 on <code>cpu</code>; 2 on <code>cuda:0</code>."
    assert all(said in pages(admin).get(form).text for form in FORMS)


@pytest.mark.parametrize(("asked", "warned"), [("auto", True), ("cpu", False)])
def test_a_worker_that_falls_back_to_the_cpu_says_why(pages, admin, asked, warned):
    with gpu_with_an_old_driver():
        Labourer(device=asked).take_device()
    for route in (*FORMS, "/queue/"):
        page = pages(admin).get(route).text
        assert "cpu" in page
        assert ("driver on your system is too old" in page) == warned
