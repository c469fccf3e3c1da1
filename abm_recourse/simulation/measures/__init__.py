"""The metrics, as functions of a world. They only read: no metric feeds a decision."""
