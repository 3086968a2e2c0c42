"""Grading files, and exporting for TF Serving."""
