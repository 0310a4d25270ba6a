"""AG-UI: writing its events, and reading what its clients post."""
