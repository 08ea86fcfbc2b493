"""Most laws are a short product or a short sum of simple parts, which linear algebra finds at once."""
