"""What events mean: their ops, programs, calls and steps. It always sees a whole host."""
