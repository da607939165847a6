"""A first look at data: summaries of columns, missing values and correlations."""
