"""Keeping programs working that were written for MindSpore, or for an earlier release (internal)."""
