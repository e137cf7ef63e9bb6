"""Learning a recipe from history: weights, calibration and the correlation between steps."""
