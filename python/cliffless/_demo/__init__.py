"""What `cliffless demo` runs."""
