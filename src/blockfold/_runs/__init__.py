"""A turn of several steps as one stream: `Run`, its tools, items and transcript, and `Broadcast`."""
