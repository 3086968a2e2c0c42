"""One file for each verb, for the commands and Python alike."""
