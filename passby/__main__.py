from passby.cli.main import main

main()
