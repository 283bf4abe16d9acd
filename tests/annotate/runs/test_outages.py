import pytest
from django.db import OperationalError, connection, transaction


def away(*_):
    raise OperationalError("connection refused\nIs the server running?")


@pytest.mark.parametrize(
    ("route", "kind"), [("/runs/", "text/html"), ("/api/v1/jobs/", "application/json")]
)
def test_without_the_database_a_route_answers_503_and_logs_one_line(
    pages, admin, caplog, route, kind
):
    client = pages(admin)
    client.raise_request_exception = False
    with connection.execute_wrapper(away):
        response = client.get(route)
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert response["Content-Type"].startswith(kind)
    assert "The database cannot be reached" in response.text
    [record] = caplog.records
    assert record.getMessage() == "The database cannot be used: connection refused"
    assert not record.exc_info
    assert client.get(route).status_code == 200


def test_a_faulty_query_is_no_outage_and_keeps_its_traceback(pages, admin, caplog):
    def faulty(execute, sql, *others):
        return execute(sql.replace("django_session", "no_such_table"), *others)

    client = pages(admin)
    client.raise_request_exception = False
    with transaction.atomic(), connection.execute_wrapper(faulty):
        assert client.get("/runs/").status_code == 500
        transaction.set_rollback(True)
    assert "no_such_table" in str(caplog.records[-1].exc_info[1])
