"""explain-tf."""

from fundus_tf.cli.app import build_app

app = build_app(
    "explain_tf", "Grade diabetic retinopathy with ExplAIn, and show the lesions behind each grade."
)

if __name__ == "__main__":
    app()
