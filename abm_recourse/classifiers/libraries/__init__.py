"""Where the libraries that lenders use differ from scikit-learn, and from each other.

None of them is imported unless the user's model comes from it.
"""
