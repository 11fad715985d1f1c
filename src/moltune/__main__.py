from moltune.cli import main

main()
