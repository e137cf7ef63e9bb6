"""The curve through a set of quantiles, mixtures of curves, and totals over steps."""
