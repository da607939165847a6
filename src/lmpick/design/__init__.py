"""Terms plus what was learned from the data: turns a batch of rows into a matrix."""
