"""From a file to the picture that a network sees."""
