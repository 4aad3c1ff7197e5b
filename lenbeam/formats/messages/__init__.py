"""The catalogues of an app's strings: gettext, JSON, Android and XLIFF."""
