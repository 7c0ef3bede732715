import sys

from uplift_assets.cli import main

sys.exit(main())
