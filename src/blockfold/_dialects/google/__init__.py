"""Google's Gemini and Interactions formats."""
