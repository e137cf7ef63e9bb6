"""What callers may send and what they get back. Nothing here imports NumPy."""
