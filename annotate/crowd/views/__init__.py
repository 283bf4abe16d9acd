"""Pages: a participant's way through a study, and the admin's view of the crowd."""
