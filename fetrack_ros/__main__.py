"""`python -m fetrack_ros` is `fetrack`."""

import sys

from fetrack_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
