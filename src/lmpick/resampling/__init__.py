"""A search repeated on resamples or a noisier response, and averages of its models."""
