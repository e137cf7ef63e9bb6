"""JSON requests to arrays, and results to JSON. The service and the command line share it."""
