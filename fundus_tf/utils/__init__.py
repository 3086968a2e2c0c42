"""Errors, progress, threads, and files that appear whole."""
