"""Running a study: its tasks, people, answers, practice and adjudication."""
