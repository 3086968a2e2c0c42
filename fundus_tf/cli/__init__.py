"""The verbs, built once for both commands."""
