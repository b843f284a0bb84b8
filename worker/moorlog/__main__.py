from moorlog.cli import main

main()
