"""What each page of a report shows: its figures and tables, and where their marks lead."""
