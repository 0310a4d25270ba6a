"""What every dialect needs, written once."""
