"""Pages: one's own account, and the admin's view of everyone."""
