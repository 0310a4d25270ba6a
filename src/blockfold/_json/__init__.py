"""Exact JSON, typed reads of its fields, the limits, and JSON that is still arriving."""
