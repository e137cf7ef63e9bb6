"""Scoring past forecasts against actuals, and comparing the forecasters."""
