"""The file store: uploads, jobs' work folders and results."""
