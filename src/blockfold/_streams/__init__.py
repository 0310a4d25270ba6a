"""Reading from the sources that users hold. This is the only part of the core that does I/O."""
