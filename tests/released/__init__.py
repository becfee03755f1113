"""What releases promise: their interface keeps working, and what they stored keeps opening."""
