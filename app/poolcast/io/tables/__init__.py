"""Frames to forecasts, actuals and items; results to frames."""
