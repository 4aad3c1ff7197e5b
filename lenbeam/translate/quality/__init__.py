"""Checks that find a faulty translation, and the searches that repair one."""
