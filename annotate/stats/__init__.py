"""The statistics behind a study's reports: NumPy and SciPy, with no Django."""
