import sys

from tabdoor_ray.cli import main

sys.exit(main())
