"""How jobs get done. The database is the truth, and a Celery message is only a nudge.

`schedule` decides which steps a job has, `leases` who holds each, and `execute` does one.
`sweep` finds lost work, and `outages` waits for the database. `worker` is the process that ties
them to the Celery app in `celery`.
"""
