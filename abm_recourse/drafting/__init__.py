"""Every guess about a user's columns. Nothing below this layer guesses."""
