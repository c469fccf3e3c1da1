"""The people: their rows, labels and behaviour, their moves, and who knows whom."""
