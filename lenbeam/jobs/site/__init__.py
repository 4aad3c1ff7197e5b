"""What a folder needs beyond its files' translations: links, copies, and a look for leftovers."""
