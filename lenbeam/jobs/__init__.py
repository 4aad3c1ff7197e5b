"""Work on whole files: in bounded memory, resumed after a kill, or shared out on a cluster."""
