import re

from django.test import Client


def test_the_reference_has_every_route_and_its_links_lead_somewhere(db):
    page = Client().get("/api/docs/").text
    schema = Client().get("/api/schema/", headers={"accept": "application/json"}).json()
    listed = set(re.findall(r'">([A-Z]+)</span> (\S+)</summary>', page))
    assert listed == {(m.upper(), path) for path, ms in schema["paths"].items() for m in ms}
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r'id="([^"]+)"', page))
    assert "A stale one gets 409." in page
