"""What the C headers declare."""

OK, NO_INFORMATION, FAILED = 0, 1, 100
NOT_SUPPORTED = 2
LINE, TEXT = 0, 1
