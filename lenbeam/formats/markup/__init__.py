"""HTML, XML and Markdown, as files and as strings."""
