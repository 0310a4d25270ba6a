"""Messages and chunks on their way out: the next request, and the walker under every protocol that is written."""
