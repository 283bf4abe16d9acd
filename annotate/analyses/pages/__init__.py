"""A report for each analysis in `mining.catalog.ANALYSES`, found by the analysis's name.

The module `<name>` defines `report(job, result, query) -> Report`, and the template
`analyses/<name>.html` extends `analyses/report_base.html`. Its `SHOWS_KEYS` says whether the
result could tell a rater which layer a key is from. It has no default, lest a new one leak.
"""
