"""A study with its run, as one file that another installation can import whole."""
