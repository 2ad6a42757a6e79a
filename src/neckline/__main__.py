"""`python -m neckline`."""

from neckline.cli.app import main

main()
