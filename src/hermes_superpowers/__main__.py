from hermes_superpowers.cli import main

main()
