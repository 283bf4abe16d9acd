"""How jobs get done. The database is the truth, and a Celery message is only a nudge.

`schedule` adds steps in the order of `mining.steps`, `leases` says who holds each, and `execute`
does one.
`sweep` finds lost work, and `outages` waits for the database. `worker` is the process that ties
them to the Celery app in `celery`.
"""
