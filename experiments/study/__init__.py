"""What the reproductions share: scales, data, trained models, scores and outputs."""
