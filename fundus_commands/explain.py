"""explain-tf."""

from fundus_commands.app import build_app

app = build_app(
    "explain_tf", "Grade diabetic retinopathy with ExplAIn, and show the lesions behind each grade."
)

if __name__ == "__main__":
    app()
