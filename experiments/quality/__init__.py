"""Training the quality check."""
