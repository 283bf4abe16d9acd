"""A study as a static site. It opens from a folder, so it has no modules and calls no `fetch`."""
