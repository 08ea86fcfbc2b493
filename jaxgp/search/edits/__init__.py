"""Stage two: the ways in which one formula becomes the next."""
