"""From pixels to points and codes."""
