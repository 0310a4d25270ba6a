"""What users hold: messages, chunks, their stored format, live JSON values and the errors."""
