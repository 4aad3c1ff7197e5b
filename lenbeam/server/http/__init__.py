"""HTTP itself: connections, the sites that may call, and the fields of a request."""
