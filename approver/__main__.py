from approver.cli.main import main

main()
