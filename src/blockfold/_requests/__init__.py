"""Requests: reading those that a gateway's client sends, and writing those for a provider."""
