from annotate.studies.models.answer import Annotation, Assignment, Pattern
from annotate.studies.models.exposure import Look, WithheldTask
from annotate.studies.models.history import Event, Exclusion
from annotate.studies.models.review import AdjudicatedPattern, Adjudication, Verification
from annotate.studies.models.study import (
    Guideline,
    Member,
    OtherRun,
    PracticeKey,
    Study,
    Task,
    Unblinding,
)

__all__ = [
    "AdjudicatedPattern",
    "Adjudication",
    "Annotation",
    "Assignment",
    "Event",
    "Exclusion",
    "Guideline",
    "Look",
    "Member",
    "OtherRun",
    "Pattern",
    "PracticeKey",
    "Study",
    "Task",
    "Unblinding",
    "Verification",
    "WithheldTask",
]
