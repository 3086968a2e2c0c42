"""What both methods need: pictures, data sets, training, evaluation, inference and reports."""
