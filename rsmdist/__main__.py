from rsmdist.cli.main import main

main()
