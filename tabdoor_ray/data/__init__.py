"""Datasets: reading, typing and splitting tables, and the overlay that poisons them."""
