"""The CPU back end: loops over programs and instructions, with SIMD across a tile of rows."""
