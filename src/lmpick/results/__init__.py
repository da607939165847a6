"""What the verbs return: thin wrappers on plain records. They only delegate."""
