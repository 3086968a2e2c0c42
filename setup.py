from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
REQUIREMENTS = (HERE / "requirements.txt").read_text(encoding="utf-8").splitlines()

setup(
    name="explain-tf",
    version="0.1.0",
    description="Explainable diabetic retinopathy grading: ExplAIn and EyeWeS on Keras",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14",
    packages=find_packages(include=["explain_tf*", "eyewes_tf*", "fundus_tf*", "fundus_commands"]),
    package_data={"": ["py.typed", "shipped/*", "templates/*"]},
    install_requires=[line for line in REQUIREMENTS if line and not line.startswith("#")],
    extras_require={
        "dev": [
            "hypothesis",
            "import-linter",
            "mypy",
            "openpyxl",
            "playwright",
            "pypdf",
            "pytest",
            "ruff",
        ],
        "gpu": ["tensorflow[and-cuda]; sys_platform == 'linux'"],
        "crf": ["pydensecrf2"],
        "benchmark": ["segmentation-models-pytorch"],
    },
    entry_points={
        "console_scripts": [
            "explain-tf = fundus_commands.explain:app",
            "eyewes-tf = fundus_commands.eyewes:app",
        ]
    },
)
