"""The methods of Tensor that are operators, by topic (internal)."""
