"""Data rows: reading them, and making them from web pages."""
