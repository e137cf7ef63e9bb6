"""Read, operate, write: the sequences that the doors share."""
