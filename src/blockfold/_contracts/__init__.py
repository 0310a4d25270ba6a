"""What a dialect may offer the features: its history, its settings and its encoder."""
