"""Lists the pictures that may be searched, with their licenses."""
