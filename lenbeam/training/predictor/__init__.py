"""What `lenbeam fit-length` does: it fits a predictor to a frozen model."""
