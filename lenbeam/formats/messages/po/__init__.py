"""gettext's catalogues and templates."""
