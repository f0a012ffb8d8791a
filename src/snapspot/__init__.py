"""Find the page or picture in a photo."""
