from flowtool.cli import main

main()
