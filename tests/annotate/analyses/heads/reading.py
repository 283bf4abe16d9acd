"""Reading what the pages of attention, recall and the profile give."""

import csv
import io
from xml.etree import ElementTree


def rows_of(response):
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def drawing_of(response):
    assert response.status_code == 200
    return ElementTree.fromstring(response.content)


def marks_of(response):
    """The tooltip of each mark."""
    return [node.text for node in drawing_of(response).findall(".//{*}title")]
