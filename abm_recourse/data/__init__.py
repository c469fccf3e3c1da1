"""Who is in the simulation, and what each person may change."""

from abm_recourse.data.source import Data, from_equations, from_frame, load, read, read_csv

__all__ = ["Data", "from_equations", "from_frame", "load", "read", "read_csv"]
