"""What a sweep asks for, as typed settings."""
