"""An answer in a provider's format: `encode`, `Encoder`, `to_response`, `to_error` and `fake_stream`."""
