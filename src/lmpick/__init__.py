"""Linear regression and predictor selection."""
