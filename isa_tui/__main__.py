from isa_tui.cli import main

main(prog_name="isa")
