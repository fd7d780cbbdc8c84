from watchgym.cli import main

main()
