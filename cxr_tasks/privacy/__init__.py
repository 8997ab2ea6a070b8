"""What may leave the user's network, and which groups of patients are too small to show."""
