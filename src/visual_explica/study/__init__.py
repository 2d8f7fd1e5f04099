"""Has people answer the tasks of a release."""
