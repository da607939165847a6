"""What a second look at the rows says about a fitted model."""
