"""What outlives a process: model files, pickles and checkpoints."""
