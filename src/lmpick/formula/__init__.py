"""R formulas: from text to a syntax tree, and from the tree to a list of terms."""
