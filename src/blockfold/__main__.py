"""`python -m blockfold`."""

from blockfold._cli import main

raise SystemExit(main())
