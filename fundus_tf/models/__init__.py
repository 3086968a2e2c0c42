"""The base Keras model, and what its file stores."""
