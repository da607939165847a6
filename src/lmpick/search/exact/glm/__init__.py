"""The exact search for logistic and count models."""
