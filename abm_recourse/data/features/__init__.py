"""What a feature is, the rules for changing it, and its scaled units."""
