"""Labelling through the API, as a script would."""

API = "/api/v1/labelling"


def pattern(rows=(0, 1, 2), description="A test pattern", kind="shallow", **fields):
    return {"description": description, "kind": kind, "rows": list(rows)} | fields


class Rater:
    def __init__(self, client, study, user):
        self.client, self.study, self.user = client, study, user

    def ask(self, action):
        response = self.client.post(f"{API}/studies/{self.study.pk}/{action}/")
        assert response.status_code == 200, response.content
        return response.json()

    def claim(self):
        return self.ask("claim")["assignment"]

    def progress(self):
        return self.client.get(f"{API}/studies/{self.study.pk}/progress/").json()

    def read(self, sheet):
        return self.client.get(f"{API}/assignments/{sheet['id']}/").json()

    def save(self, sheet, *patterns, **body):
        body = {"revision": sheet["revision"], "draft": {"patterns": patterns}} | body
        return self.client.put(f"{API}/assignments/{sheet['id']}/draft/", body)

    def submit(self, sheet, *patterns, **body):
        body = {"revision": sheet["revision"], "patterns": patterns} | body
        return self.client.post(f"{API}/assignments/{sheet['id']}/submit/", body)

    def skip(self, sheet, reason="Cannot read it", **body):
        body = {"revision": sheet["revision"], "reason": reason} | body
        return self.client.post(f"{API}/assignments/{sheet['id']}/skip/", body)

    def label_all(self, *patterns):
        """Give the same answer to every task on offer, and return their sheets."""
        sheets = []
        while sheet := self.claim():
            assert self.submit(sheet, *patterns).status_code == 200
            sheets.append(sheet)
        return sheets
