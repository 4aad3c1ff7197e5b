"""Speed and memory, through each interface and against each rival."""
