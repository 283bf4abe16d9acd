"""Settings for the tests."""

SECRET_KEY = "tests"
