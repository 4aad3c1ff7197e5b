"""Each feature through each interface, with default settings, against its rival or its limit."""
