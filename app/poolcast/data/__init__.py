"""Forecasts and actuals, and the index and calendar that place them."""
