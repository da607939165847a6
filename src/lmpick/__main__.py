"""`python -m lmpick`."""

from lmpick.cli import main

main()
