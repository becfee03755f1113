"""Matrix products and convolutions: their blocking for the caches, and their register tiles."""
