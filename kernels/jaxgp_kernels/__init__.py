"""Arrays in, arrays out: the operator table, the lowering of genomes, and the interpreters."""
