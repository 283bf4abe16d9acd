"""Every figure of a study. Run as a module with a study's number, it prints them as JSON."""

import json
import sys
from dataclasses import asdict


def all_figures(study_id):
    from annotate.reports.agreement import study_agreement
    from annotate.reports.labels import StudyData
    from annotate.reports.overview import overview
    from annotate.reports.selection import Selection, Source
    from annotate.studies.models import Study

    data = StudyData(Study.objects.get(pk=study_id))
    figures = {source: asdict(overview(data, Selection(source))) for source in Source.values}
    figures["agreement"] = asdict(study_agreement(data))
    for disputed in figures["agreement"]["disputed"]:
        del disputed["task"]
    return json.loads(json.dumps(figures, allow_nan=False))


def figures_in(lab, study_id):
    process = lab.start(study_id, module=__name__)
    assert process.wait() == 0, process.output
    return json.loads(process.output.splitlines()[-1])


if __name__ == "__main__":
    from annotate.cli.django import setup

    setup()
    print(json.dumps(all_figures(sys.argv[1])))
