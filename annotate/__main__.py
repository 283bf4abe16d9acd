from annotate.cli.main import main

main(prog_name="keylore")
