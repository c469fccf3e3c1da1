"""From a user's file or frame to a data set."""
