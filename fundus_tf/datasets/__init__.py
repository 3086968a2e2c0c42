"""From a download or a label table to batches."""
