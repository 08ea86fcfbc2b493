from jaxgp.cli import app

app(prog_name="jaxgp")
