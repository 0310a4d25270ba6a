"""The example chat page, in headless Chromium."""
