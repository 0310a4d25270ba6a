"""Changing a stream while it flows. Each transform runs as a stage, which takes chunks and gives chunks."""
