"""Bytes and events to chunks, with no I/O: the decoder, recognising a dialect, and the fast path."""
