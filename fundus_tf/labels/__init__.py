"""What a model predicts, and how its probabilities become decisions."""
