"""Run a fit, and offer it as estimators."""
