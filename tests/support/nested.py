"""Comparing nested JSON, number by number."""

import pytest


def leaves(value, path=""):
    """{path: value} for each number, text, flag and null in it, and each list's length."""
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    found = {} if isinstance(value, dict) else {f"{path}/#": len(value)}
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        found |= leaves(each, f"{path}/{name}")
    return found


def differences(found, expected, **tolerance):
    """{path: (found, expected)} where they differ. Fields that only `found` has are let be."""
    found = leaves(found)
    return {
        path: (found.get(path, "absent"), value)
        for path, value in leaves(expected).items()
        if found.get(path, "absent")
        != (pytest.approx(value, **tolerance) if isinstance(value, float) else value)
    }
