"""The compiled branch and bound on a deviance. It shares its stack with that for least squares."""
