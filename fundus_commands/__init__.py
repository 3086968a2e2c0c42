"""The two commands. They live outside the method packages, whose import loads TensorFlow."""
