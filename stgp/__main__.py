"""`python -m stgp`."""

import sys

from stgp.cli import main

if __name__ == "__main__":
    sys.exit(main())
