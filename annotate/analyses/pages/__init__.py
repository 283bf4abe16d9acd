"""A report for each analysis in `mining.catalog.ANALYSES`, found by the analysis's name.

The module `<name>` defines `report(job, result, query) -> Report`, and the template
`analyses/<name>.html` extends `analyses/report_base.html`. A module sets `SHOWS_KEYS = True` if
its result could tell a rater which layer a key is from.
"""
