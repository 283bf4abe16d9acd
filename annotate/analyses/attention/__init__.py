"""The attention analysis's figures, and its pages for one head and for a typed sentence."""
