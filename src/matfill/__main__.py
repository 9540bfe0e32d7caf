from matfill.cli.main import main

main()
