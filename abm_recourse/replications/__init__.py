"""All that exists only to reproduce a paper: so far, the thesis of Buszydlik (2022)."""

import abm_recourse.generators  # noqa: F401  It lists our parts, so it must start loading first.
