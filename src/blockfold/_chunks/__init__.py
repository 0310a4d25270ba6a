"""Fragments, the rules by which they add up, and their running sum. It knows no provider."""
