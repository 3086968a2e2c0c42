"""Recipes and the resumable run that carries them out."""
