from lenbeam.cli import main

main()
