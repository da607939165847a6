"""Any procedure repeated on training rows, and scored on those held out."""
