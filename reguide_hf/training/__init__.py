"""Training on data rows."""
