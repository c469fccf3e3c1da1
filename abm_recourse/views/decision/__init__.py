"""A decision in words and pictures. Its findings load no plotting library."""
