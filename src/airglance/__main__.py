"""`python -m airglance`."""

from airglance.cli.main import main

main()
