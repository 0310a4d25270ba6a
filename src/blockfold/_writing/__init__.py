"""Answers on their way out: the walker under every protocol that is written, and the providers' formats."""
