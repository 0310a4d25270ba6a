"""What gateways and browser protocols share: the walker over an answer's chunks, and the event response."""
