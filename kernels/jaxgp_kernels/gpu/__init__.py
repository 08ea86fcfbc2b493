"""One fused Mosaic GPU kernel, for Hopper and later."""
