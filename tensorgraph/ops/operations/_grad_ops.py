"""MindSpore's gradient operators, which programs call directly all the same."""
