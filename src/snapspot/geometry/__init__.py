"""From matches to placement."""
