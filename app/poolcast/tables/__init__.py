"""Users' files and frames to arrays, and back."""
