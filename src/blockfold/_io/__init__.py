"""`stream`, `stream_sync`, their sources and their cancellation. This is the only part of the core that does I/O."""
