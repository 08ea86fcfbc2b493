"""How parents become children, as arrays: every edit puts a new subtree at one site of a parent."""
