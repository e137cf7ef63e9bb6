"""A result as a picture, a page or a terminal's table."""
