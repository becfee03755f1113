"""What the compiler hands to a back end: kernel descriptions, with the tables of dtypes and operations."""
