"""YAML catalogues, as Rails, Hugo and Symfony keep their messages."""
