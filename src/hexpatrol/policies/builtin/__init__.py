"""The shipped policies. Each module or package is one, under its own name."""
