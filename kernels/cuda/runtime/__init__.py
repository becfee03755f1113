"""The card: its driver, its memory and its launches."""
