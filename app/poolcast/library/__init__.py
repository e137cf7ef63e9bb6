"""The Python door: the functions that ``poolcast`` exports."""
