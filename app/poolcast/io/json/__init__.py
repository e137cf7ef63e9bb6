"""JSON requests to forecasts; results to answers."""
