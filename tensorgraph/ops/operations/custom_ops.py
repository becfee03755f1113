"""A user's own operator."""
