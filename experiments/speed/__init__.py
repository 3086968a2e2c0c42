"""What the benchmark times: our code, the papers' stack, and the harness between them."""
