"""Reading the trees or bins of a fitted model, so that advice can aim at its own cut points."""
