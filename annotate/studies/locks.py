"""Taking turns at changing a study."""

from annotate.studies.models import Study


def lock_study(study: Study) -> Study:
    """Hold the study's row until the transaction ends, and return it as it now stands.

    SQLite has no row locks, but there every transaction already has the database to itself.
    """
    return Study.objects.select_for_update(no_key=True).get(pk=study.pk)
