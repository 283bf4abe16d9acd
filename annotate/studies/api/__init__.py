"""Running a study, through the API."""
