"""The default of `Study.basis_rule`, which the first migration names by this path."""

from annotate.scheme import Scheme


def default_basis_rule() -> dict[str, str]:
    return Scheme.shipped().rule
