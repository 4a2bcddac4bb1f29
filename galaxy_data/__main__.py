from galaxy_data.cli import app

app(prog_name="galaxy-data")
