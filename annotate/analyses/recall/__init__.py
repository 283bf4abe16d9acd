"""The recall analysis's figures, and its pages for one fact."""
