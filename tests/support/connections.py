from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def elsewhere(action):
    """Do it on another connection to the database, as another request would."""

    def run():
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as another:
        return another.submit(run).result()
