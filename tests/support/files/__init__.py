"""Small files of each format, and ways to translate and inspect them."""
