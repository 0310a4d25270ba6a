"""The accumulator that every dialect drives: it opens, grows and finishes blocks, and collects each event's chunk."""
