"""What a step may do, and a person's consent to it."""
