"""What the methods from the two papers are assembled from. A method in another package may use them too."""
