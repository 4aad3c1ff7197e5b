"""Times lenbeam beside its rivals. `lenbeam bench` and the comparisons in bench/ share it."""
