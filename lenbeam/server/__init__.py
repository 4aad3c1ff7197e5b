"""`lenbeam serve`. It calls only lenbeam's public names. app.py puts the parts together."""
