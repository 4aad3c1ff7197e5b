"""What the server keeps in its data folder: glossaries and documents."""
