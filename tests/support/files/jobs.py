"""Looks at what a job wrote."""


def read_folder(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def read_outputs(folder):
    """Leaves out the records."""
    return {
        name: data for name, data in read_folder(folder).items() if not name.endswith(".lenbeam")
    }
