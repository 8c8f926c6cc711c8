"""`python -m kerntax`."""

from kerntax.cli.main import main

raise SystemExit(main())
